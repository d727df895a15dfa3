#!/bin/sh
# Templates written for CloudFormation call the cfn tools in /opt/aws/bin.
if command -v cfn-create-aws-symlinks >/dev/null; then
    cfn-create-aws-symlinks || true
fi

# Adds a user who may use sudo. This hook runs at every boot.
add_login() {
    id "$1" >/dev/null 2>&1 || useradd -m "$1"
    mkdir -p /etc/sudoers.d
    echo "$1 ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/90-kiln
    chmod 440 /etc/sudoers.d/90-kiln
}
