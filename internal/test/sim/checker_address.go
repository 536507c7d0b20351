package sim

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// sighting is what the API server held when it last served a task's reads.
type sighting struct {
	// node is the task's own, or nil if there was none. read says that it has asked.
	node *corev1.Node
	read bool
	// reporting holds the Nodes of each address that it has asked about.
	reporting map[string][]*corev1.Node
}

// programSent judges the address that a hook or a command for m was given.
//
// One race is beyond any reader: the address has moved since the task's last fresh read, or no Node
// showed the move at that read. So the address is held against the Nodes as they were then, and
// against the Nodes as they are now if the task has not read them.
func (c *checker) programSent(m *machine, address string, by *task) {
	s, reached := c.story(by.Entry), c.answering(address)
	switch {
	// A repair that has never had a Node is for whatever answers at its address.
	case s.meant == nil:
		return
	case s.meant != m:
		c.broken(onlyMeant, "%s runs on %s, and its entry was for %s", by.Info, m.name, s.meant.name)
		return
	case reached == m:
		if address == m.name && by.Entry.Queue == cked.Decommissions {
			c.met[hookWithoutAddress] = true
		} else if address != s.address {
			c.met[addressFollowed] = true
		}
		return
	}
	own, whom := m.node, "no machine"
	if by.saw.read {
		own = by.saw.node
	}
	if reached != nil {
		whom = reached.name
	}
	reporting, asked := by.saw.reporting[address]
	if !asked {
		reporting = c.reporting(address)
	}
	switch other := slices.IndexFunc(reporting, func(n *corev1.Node) bool { return n.Name != m.name }); {
	case own != nil && !reports(own, address) && by.Entry.Machine.SystemUUID == own.Status.NodeInfo.SystemUUID:
		c.broken(onlyMeant, "%s of %s reaches %s at %s, and its Node reports %s", by.Info, m.name, whom, address, addressOf(own))
	case own == nil && s.lastAddress != "" && s.lastAddress != address:
		c.broken(onlyMeant, "%s of %s reaches %s at %s, and the Node that cked deleted reported %s", by.Info, m.name, whom, address, s.lastAddress)
	case other >= 0:
		c.broken(onlyMeant, "%s of %s reaches %s at %s, which the Node %s reports", by.Info, m.name, whom, address, reporting[other].Name)
	default:
		c.met[unseenMove] = true
	}
}
