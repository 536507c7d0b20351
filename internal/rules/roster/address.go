package roster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

// Reports reports whether an address is among those in a Node's status.
func Reports(node *corev1.Node, address string) bool {
	address = canonical(address)
	return slices.ContainsFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return canonical(a.Address) == address })
}

// AnswersTo reports whether a Node reports an address, or has it as its name.
func AnswersTo(node *corev1.Node, address string) bool {
	return node.Name == canonical(address) || Reports(node, address)
}

// WithAddress returns the Nodes that answer to an address.
func (f *Finder) WithAddress(address string) []*corev1.Node {
	f.index()
	nodes := slices.Clone(f.byAddress[canonical(address)])
	if named := f.view.Node(canonical(address)); named != nil && !slices.Contains(nodes, named) {
		nodes = append(nodes, named)
	}
	return slices.DeleteFunc(nodes, func(node *corev1.Node) bool { return !AnswersTo(node, address) })
}

// CommandAddress returns the address that an entry's hooks and commands get. It fails if that is
// none, as a Node can report any text, and a command would take "--all" for an option.
func CommandAddress(e *cked.Entry) (string, error) {
	reported := cmp.Or(e.Address, cmp.Or(e.Machine.Addresses...))
	if reported == "" {
		return "", ErrNoAddress
	}
	address, err := cked.ParseAddress(reported)
	if err != nil {
		return "", fmt.Errorf("the Node reports %.60q, which is not an IP address or a DNS name; correct its kubelet's --node-ip", reported)
	}
	return address, nil
}

// ErrNoAddress says that a Node reports none.
var ErrNoAddress = errors.New("the Node reports no address; check its kubelet's --node-ip, or its cloud controller")

// CheckSoleHolder fails if one of the Nodes that answer to an address is not an entry's machine.
func CheckSoleHolder(e *cked.Entry, address string, holders []*corev1.Node) error {
	for _, node := range holders {
		if !e.Machine.Runs(node) {
			return fmt.Errorf("%s is another machine, and its Node reports the address %s; if that Node is stale, delete it", node.Name, address)
		}
	}
	return nil
}
