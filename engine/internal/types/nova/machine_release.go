package nova

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/kiln-project/kiln/engine/internal/resource"
	"github.com/kiln-project/kiln/engine/internal/types/rest"
	"github.com/kiln-project/kiln/engine/internal/value"
	"github.com/kiln-project/kiln/internal/cloud"
)

// A server gives up only what its replacement asks for by id or by address, so
// that it stays in service for as long as it can.

// Keys in Data, for what a server has given up.
const (
	releasedPortsKey   = "released_ports"
	releasedVolumesKey = "released_volumes"
)

func (m machine) release(ctx context.Context) (resource.Wait, error) {
	if m.ID == "" {
		return resource.Done, m.deleteOwnPorts(ctx)
	}
	if m.Progress.Has(deletesKey) {
		return m.makeWay(ctx)
	}
	if !m.Progress.Has(leavingKey) {
		if needed, err := m.planRelease(ctx); err != nil || needed {
			return resource.Again, err
		}
		return resource.Done, nil
	}
	broken := false
	wait, err := m.advance(ctx,
		stage{"state", func(_ context.Context, server *cloud.Server) (bool, error) {
			broken = server.Status == statusError && m.Failed() && !m.Progress.Bool("doomed")
			if server.Status == statusError && !m.Failed() {
				return false, fmt.Errorf("the replacement needs ports or volumes of the server %s, which Nova cannot detach in status ERROR; "+
					"mark the resource unhealthy to have it deleted first", m.ID)
			}
			return !broken, nil
		}},
		stage{"volumes", func(ctx context.Context, _ *cloud.Server) (bool, error) {
			return m.unmountAll(ctx, m.Data.Strings(releasedVolumesKey))
		}},
		stage{"ports", func(ctx context.Context, _ *cloud.Server) (bool, error) {
			attached, err := m.attachedPorts(ctx)
			if err != nil {
				return false, err
			}
			if done, err := m.detachAll(ctx, m.Progress.Strings(leavingKey), attached); !done {
				return false, err
			}
			return true, m.deleteOwnPorts(ctx, slices.Concat(idsOf(attached), m.Progress.Strings(portsKey))...)
		}},
	)
	if broken || errors.Is(err, resource.ErrGone) {
		return m.makeWay(ctx)
	}
	return wait, err
}

// makeWay deletes a failed server in error now rather than after its replacement: Nova detaches nothing from one.
func (m machine) makeWay(ctx context.Context) (resource.Wait, error) {
	if wait, err := m.deleteServer(ctx); err != nil || wait.Pending {
		return wait, err
	}
	return resource.Done, m.deleteOwnPorts(ctx, m.Progress.Strings(portsKey)...)
}

// planRelease notes what is to be given up, and reports whether there is anything.
func (m machine) planRelease(ctx context.Context) (bool, error) {
	next := m.translate(m.Next)
	volumes, err := m.claimedVolumes(ctx, next)
	if err != nil {
		return false, err
	}
	claims, err := m.nics(ctx, next)
	if err != nil {
		return false, err
	}
	claims = slices.DeleteFunc(claims, func(n nic) bool { return !n.named && n.address == "" && n.extra.String("mac_address") == "" })
	leaving, named := []string{}, []string{}
	if len(claims) > 0 {
		if leaving, named, err = m.claimedPorts(ctx, claims); err != nil {
			return false, err
		}
	}
	m.Data.Set(releasedVolumesKey, union(m.Data.Strings(releasedVolumesKey), volumes))
	m.Progress.Set(leavingKey, leaving)
	m.Progress.Set(portsKey, named)
	return len(leaving)+len(volumes) > 0, nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// claimedPorts returns the ports that stand in the way of some entries, and those of
// them that are named, and so must survive. It notes how to get each back.
func (m machine) claimedPorts(ctx context.Context, claims []nic) (leaving, named []string, err error) {
	attached, err := m.attachedPorts(ctx)
	if err != nil {
		return nil, nil, err
	}
	own, err := m.ownPorts(ctx)
	if err != nil {
		return nil, nil, err
	}
	released := m.Data.Map(releasedPortsKey).Values.Clone()
	for _, port := range slices.Concat(attached, own) {
		id := port.String("id")
		if slices.Contains(leaving, id) || !slices.ContainsFunc(claims, func(n nic) bool { return n.clashes(port) }) {
			continue
		}
		if leaving = append(leaving, id); names(claims, id) {
			named = append(named, id)
		}
		if port.String("device_id") != m.ID {
			continue
		}
		floating, err := rest.List(ctx, m.Instance, cloud.Network, "floatingips?port_id="+url.QueryEscape(id), "floatingips")
		if err != nil {
			return nil, nil, err
		}
		links := value.NewMap(len(floating))
		for _, ip := range floating {
			links.Set(ip.String("id"), ip.String("fixed_ip_address"))
		}
		released.Set(id, value.MapOf("port", port.Values, "links", links))
	}
	m.Data.Set(releasedPortsKey, released)
	return leaving, named, nil
}

// clashes reports whether a port is the one that the entry names, or has an address that it asks for.
func (n nic) clashes(port resource.Props) bool {
	if n.named {
		return n.fits(port)
	}
	mac := n.extra.String("mac_address")
	return n.address != "" && nic{network: n.network, subnet: n.subnet, address: n.address}.fits(port) ||
		mac != "" && rest.Canonical(mac) == port.String("mac_address")
}

var mountingProperties = []string{"block_device_mapping", "block_device_mapping_v2", "volumes"}

// claimedVolumes returns the server's volumes that the replacement needs for itself.
func (m machine) claimedVolumes(ctx context.Context, next resource.Props) (volumes []string, err error) {
	claims, err := m.mounts(ctx, next, mountingProperties...)
	if err != nil || claims == nil {
		return nil, err
	}
	held, err := m.mounts(ctx, m.want, mountingProperties...)
	if err != nil {
		return nil, cloud.IgnoreNotFound(err)
	}
	for _, mt := range held {
		if !slices.ContainsFunc(claims, func(claim mount) bool { return claim.volume == mt.volume }) {
			continue
		}
		volume, attached, err := m.volumeState(ctx, mt.volume)
		switch {
		case err != nil:
			return nil, err
		case !attached, volume.Bool("multiattach"):
			continue
		case mt.root:
			return nil, fmt.Errorf("the replacement needs the volume %s, from which this server boots and which Nova cannot detach; "+
				"remove the server in one update and add it again in the next", mt.volume)
		case mt.doomed:
			m.Progress.Set("doomed", true) // deleting the server would not free the volume, but destroy it
		}
		volumes = append(volumes, mt.volume)
	}
	return volumes, nil
}

func (m machine) reclaim(ctx context.Context) (resource.Wait, error) {
	linked := slices.ContainsFunc(m.want.Maps("networks"), func(entry resource.Props) bool { return entry.String("floating_ip") != "" })
	if !linked && m.Data.Map(releasedPortsKey).Values.Len()+len(m.Data.List(releasedVolumesKey)) == 0 {
		return resource.Done, nil
	}
	wait, err := m.advance(ctx, stage{"ports", m.reclaimPorts}, stage{"links", m.relink}, stage{"volumes", m.reclaimVolumes})
	if !wait.Pending {
		m.Data.Delete(releasedPortsKey)
		m.Data.Delete(releasedVolumesKey)
	}
	return wait, err
}

func (m machine) reclaimPorts(ctx context.Context, _ *cloud.Server) (bool, error) {
	released := m.Data.Map(releasedPortsKey)
	if released.Values.Len() == 0 {
		return true, nil
	}
	if !m.expectPorts("description") {
		return false, nil
	}
	nics, err := m.formerNICs(ctx, m.want)
	if err != nil {
		return false, err
	}
	for _, id := range released.Values.Keys() {
		was, links := released.Map(id).Map("port"), released.Map(id).Map("links")
		port, err := m.revive(ctx, was)
		if err == nil && port.String("device_id") != m.ID {
			tag := ""
			if i := slices.IndexFunc(nics, func(n nic) bool { return n.fits(was) }); i >= 0 {
				tag = nics[i].tag
			}
			err = m.attach(ctx, port.String("id"), tag)
		}
		for _, floating := range links.Values.Keys() {
			if err == nil {
				err = cloud.IgnoreNotFound(m.link(ctx, floating, port.String("id"), links.String(floating)))
			}
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// revive returns a port that was released. One that was deleted is made again with the same addresses, as an own port.
func (m machine) revive(ctx context.Context, was resource.Props) (resource.Props, error) {
	found, err := m.listPorts(ctx, url.Values{"network_id": {was.String("network_id")}, "mac_address": {was.String("mac_address")}})
	if err != nil {
		return resource.Props{}, err
	}
	for _, port := range found {
		if port.String("id") == was.String("id") || port.String("description") == rest.Marker(m.Instance) {
			return port, nil
		}
	}
	port := value.MapOf("description", rest.Marker(m.Instance))
	for _, field := range []string{"name", "network_id", "mac_address", "fixed_ips", "admin_state_up", "security_groups", "qos_policy_id"} {
		setFilled(port, field, was.Get(field))
	}
	if was.Get("port_security_enabled") == false {
		port.Set("port_security_enabled", false)
	}
	if pairs := was.List("allowed_address_pairs"); len(pairs) > 0 {
		port.Set("allowed_address_pairs", pairs)
	}
	if kind := was.String("binding:vnic_type"); kind != "normal" {
		setFilled(port, "binding:vnic_type", kind)
	}
	id, err := m.postPort(ctx, port)
	return resource.Props{Values: value.MapOf("id", id)}, err
}

// relink takes back the floating IPs that the template gives the server, which the replacement simply took.
func (m machine) relink(ctx context.Context, _ *cloud.Server) (bool, error) {
	nics, err := m.formerNICs(ctx, m.want)
	if err != nil {
		return false, err
	}
	attached, err := m.attachedPorts(ctx)
	if err != nil {
		return false, err
	}
	ports := make([]string, len(nics))
	for entry, port := range pairNICs(nics, attached) {
		if port >= 0 {
			ports[entry] = attached[port].String("id")
		}
	}
	m.Progress.Set(portsKey, ports)
	return true, m.finishPorts(ctx)
}

func (m machine) reclaimVolumes(ctx context.Context, _ *cloud.Server) (bool, error) {
	released := m.Data.Strings(releasedVolumesKey)
	if len(released) == 0 {
		return true, nil
	}
	held, err := m.mounts(ctx, m.want, mountingProperties...)
	if err != nil {
		return false, err
	}
	return m.mountAll(ctx, slices.DeleteFunc(held, func(mt mount) bool { return !slices.Contains(released, mt.volume) }))
}
