#!/bin/sh
# Runs the template's user data, and logs it where Heat's users look.
cd /var/lib/heat-cfntools || exit
log=/var/log/heat-provision.log
(umask 077 && touch "$log")
chmod 700 cfn-userdata
(cd / && /var/lib/heat-cfntools/cfn-userdata) >>"$log" 2>&1
status=$?
echo "The user data ended with status $status at $(date)." | tee -a "$log"
[ "$status" -ne 0 ] || date >provision-finished
exit "$status"
