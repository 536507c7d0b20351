package sim

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// statusPeriod bounds how long a kubelet takes to report a new address.
const statusPeriod = 10 * time.Second

// freeAddress returns an address that no machine has had.
func (hw *hardware) freeAddress() string {
	hw.leases++
	return netip.AddrFrom4([4]byte{10, 0, byte(hw.leases >> 8), byte(hw.leases)}).String()
}

// lease gives a machine an address. One that had it gets another, at once or when it next boots.
func (hw *hardware) lease(m *machine, address string) {
	if last := hw.answering(address); last != nil && last != m {
		if last.address = ""; last.power != off {
			hw.lease(last, hw.freeAddress())
		}
	}
	m.address = address
	hw.logf(everything, "%s has the address %s", m.name, address)
	hw.after(hw.between(time.Second, statusPeriod), func() {
		if m.power == up && m.node != nil && addressOf(m.node) != m.address {
			hw.register(m)
		}
	})
}

// answering returns the machine that an address leads to, or nil. One that is off or cut off is
// still reached, as if through its management port.
func (w *world) answering(address string) *machine {
	for _, m := range w.machines {
		if m.address == address || m.name == address {
			return m
		}
	}
	return nil
}

func addressOf(node *corev1.Node) string { return node.Status.Addresses[0].Address }

func reports(node *corev1.Node, address string) bool {
	return node != nil && slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Address == address })
}

// reporting returns the Nodes that report an address, rightly or not.
func (w *world) reporting(address string) []*corev1.Node {
	var found []*corev1.Node
	for _, m := range w.machines {
		if reports(m.node, address) {
			found = append(found, m.node)
		}
	}
	return found
}

// target returns where a program goes: a command to its argument, and a hook to the address in its
// environment, or to the name if it is given none.
func target(p cked.Program) string {
	if len(p.Args) > 1 {
		return p.Args[1]
	}
	env := map[string]string{}
	for _, pair := range p.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return cmp.Or(env["CKED_NODE_ADDRESS"], env["CKED_NODE_NAME"])
}
