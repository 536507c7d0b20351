package cked

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ParseHostname returns a node's name as Kubernetes has it: in lower case, with no final dot.
func ParseHostname(text string) (string, error) {
	name := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), ".")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf(`%.60q is not a node name; use letters, digits, "-" and ".", as kubectl get nodes shows it`, text)
	}
	return name, nil
}

// ParseAddress returns the canonical form of an IPv4 address, an IPv6 address or a DNS name.
func ParseAddress(text string) (string, error) {
	bare := strings.TrimSpace(text)
	if strings.HasPrefix(bare, "[") && strings.HasSuffix(bare, "]") {
		bare = bare[1 : len(bare)-1]
	}
	if ip, err := netip.ParseAddr(bare); err == nil && ip.Zone() == "" {
		return ip.Unmap().String(), nil
	}
	// A name of digits and dots is a mistyped IPv4 address.
	if name, err := ParseHostname(text); err == nil && strings.Trim(name, "0123456789.") != "" {
		return name, nil
	}
	return "", fmt.Errorf("%.60q is not an address; use an IP address (no port, mask or leading zeros) or a DNS name", text)
}

func checkLabelKey(key string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf(`%.80q is not a valid key; use an optional prefix such as "example.com/", then %s`, key, labelForm)
	}
	return nil
}

func checkLabelValue(value string) error {
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%.80q is not a valid value; use %s", value, labelForm)
	}
	return nil
}

const labelForm = `up to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`

func (v *validator) listedNodes(nodes []Node) {
	if nodes != nil && len(nodes) == 0 {
		v.fail("nodes", "the list is empty; list the nodes to keep, or leave the key out to manage no membership")
	}
	// Names and addresses share one table, since an address also matches a Node's name.
	listed := make(map[string]int, len(nodes))
	identify := func(i int, field, text string, parse func(string) (string, error)) {
		if text == "" {
			return
		}
		path := indexPath("nodes", i) + "." + field
		id, err := parse(text)
		if err != nil {
			v.check(path, err)
		} else if first, ok := listed[id]; ok && first != i {
			v.fail(path, "%q is already listed as nodes[%d]; list each node once", id, first)
		} else {
			listed[id] = i
		}
	}
	for i, n := range nodes {
		if n.Address == "" && n.Hostname == "" {
			v.fail(indexPath("nodes", i), "the node cannot be found; give its hostname or address")
		}
		identify(i, "address", n.Address, ParseAddress)
		identify(i, "hostname", n.Hostname, ParseHostname)
	}
}

func (v *validator) templateNodes(nodes []Node) {
	controlPlanes, roles := 0, map[string]int{}
	for i, n := range nodes {
		path := indexPath("nodes", i)
		if n.Address != "" || n.Hostname != "" {
			v.fail(path, "a template's node stands for many machines; remove its address and hostname")
		}
		role := n.Labels[TemplateRoleLabel]
		if n.ControlPlane {
			controlPlanes++
		} else if first, ok := roles[role]; ok {
			v.fail(path, "nodes[%d] is for the same machines; give each worker its own %s label", first, TemplateRoleLabel)
		} else {
			roles[role] = i
		}
	}
	if controlPlanes != 1 {
		v.fail("nodes", "the template has %d control-plane nodes; give exactly one node control_plane: true", controlPlanes)
	}
	if len(roles) == 0 {
		v.fail("nodes", "the template has no worker; add a node with control_plane: false")
	}
}

func (v *validator) attributes(path string, a Attributes) {
	for _, key := range slices.Sorted(maps.Keys(a.Labels)) {
		if value := a.Labels[key]; !v.goodKeys[key] || !v.goodValues[value] {
			at := indexPath(path+".labels", key)
			v.goodKeys[key] = v.declaredKey(at, key)
			err := checkLabelValue(value)
			v.goodValues[value] = err == nil
			v.check(at, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(a.Annotations)) {
		// Kubernetes judges an annotation's key in lower case.
		v.declaredKey(indexPath(path+".annotations", key), strings.ToLower(key))
	}
	if apivalidation.ValidateAnnotationsSize(a.Annotations) != nil {
		v.fail(path+".annotations", "Kubernetes takes 256 KiB of annotations on a Node; shorten them")
	}
	v.taints(path+".taints", a.Taints)
}

func (v *validator) declaredKey(path, key string) bool {
	if ReservedKey(key) {
		v.fail(path, "keys under cked/ are cked's own; use another prefix")
		return false
	}
	err := checkLabelKey(key)
	v.check(path, err)
	return err == nil
}

func (v *validator) taints(path string, taints []Taint) {
	byKey := map[string][]Taint{}
	for i, t := range taints {
		at := indexPath(path, i)
		if err := t.check(); err != nil {
			v.check(at, err)
		} else if t.Reserved() {
			v.fail(at, "%s is set and removed by Kubernetes or cked; leave it out", t.Key)
		} else if j := slices.IndexFunc(byKey[t.Key], t.Overlaps); j >= 0 {
			v.fail(at, "%q and %q are about the same taint; keep one", byKey[t.Key][j], t)
		} else {
			byKey[t.Key] = append(byKey[t.Key], t)
		}
	}
}

// rules refuses a rule whose labels could change what it, or anything before it, selects.
func (v *validator) rules(nodeSelector string, rules []NodeRule) {
	testedBy := map[string]string{}
	selector := func(path, text string) {
		for _, r := range v.selector(path, text) {
			testedBy[r.Key()] = path
		}
	}
	selector("node_selector", nodeSelector)
	for i, rule := range rules {
		path := indexPath("node_rules", i)
		if strings.TrimSpace(rule.Selector) == "" {
			v.fail(path+".selector", "the rule has no selector; give one, or kubernetes.io/hostname to select every node")
		}
		selector(path+".selector", rule.Selector)
		v.attributes(path, rule.Attributes)
		for _, key := range slices.Sorted(maps.Keys(rule.Labels)) {
			if tester, ok := testedBy[key]; ok {
				v.fail(indexPath(path+".labels", key),
					"%s tests this label, so setting it here could flap; use another key, or test it only in later rules", tester)
			}
		}
	}
}

func (v *validator) selector(path, text string) []labels.Requirement {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		v.fail(path, `%.80q is not a label selector; write it as for kubectl -l: "disk=ssd,zone in (a,b),!gpu"`, text)
	}
	return requirements
}
