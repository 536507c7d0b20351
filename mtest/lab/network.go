//go:build mtest

package lab

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// Router is the address at which hosts and their pods reach the calling process.
const Router = "10.69.0.1"

// addresses returns those of the nth host, and of its pods.
func addresses(n int) (netip.Addr, netip.Prefix) {
	id := byte(11 + n)
	return netip.AddrFrom4([4]byte{10, 69, 0, id}), netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 70, id, 0}), 24)
}

func startRouter() error {
	// Each network namespace has its own /proc/sys/net.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	// With the last route, a host that is off is silent instead of being reported unreachable.
	return ip("link set lo up", "address add "+Router+" dev lo", "route add blackhole default")
}

// route sends the traffic of a host and its pods down the link of its name.
func (h *Host) route() error {
	return ip(
		"link set "+h.Name+" up",
		fmt.Sprintf("route add %s dev %s src %s", h.Address, h.Name, Router),
		fmt.Sprintf("route add %s via %s dev %s src %s onlink", h.Pods, h.Address, h.Name, Router),
	)
}

// Cut silently drops all packets between one host and some others, until Heal. Pods are not cut off.
func (l *Lab) Cut(h *Host, others ...*Host) error {
	for _, other := range others {
		for _, way := range [][2]*Host{{h, other}, {other, h}} {
			rule := fmt.Sprintf("from %s to %s blackhole", way[0].Address, way[1].Address)
			if err := ip("rule add " + rule); err != nil {
				return err
			}
			l.cuts = append(l.cuts, rule)
		}
	}
	return nil
}

// Heal undoes every Cut.
func (l *Lab) Heal() error {
	for ; len(l.cuts) > 0; l.cuts = l.cuts[1:] {
		if err := ip("rule delete " + l.cuts[0]); err != nil {
			return err
		}
	}
	return nil
}

// ResetConnections aborts the TCP connections that a host in namespaces has made to a port.
func (h *Host) ResetConnections(port int) error {
	// ss lists what it has aborted, and succeeds even if that is nothing.
	aborted, err := exec.Command("nsenter", "--target", h.pid(), "--net", "ss", "--tcp", "--kill", "--no-header", "dport", "=", ":"+strconv.Itoa(port)).Output()
	if err == nil && len(aborted) == 0 {
		return fmt.Errorf("no connection from %s to port %d was aborted; the kernel needs CONFIG_INET_DIAG_DESTROY", h.Name, port)
	}
	return err
}

// ip runs commands of ip(8) on the router.
func ip(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if err := run(cmd); err != nil {
		return fmt.Errorf("%q: %w", commands, err)
	}
	return nil
}
