package clusterfile

import (
	"slices"
	"strings"
	"testing"
)

func TestNodeListForms(t *testing.T) {
	const rows = "web-1   Ready,SchedulingDisabled   control-plane,etcd   4d   v1.37.0\n" +
		"web-2   NotReady   <none>   4d   v1.37.0   192.0.2.2   <none>   Debian GNU/Linux 13 (trixie)   6.12 #1\n"
	for _, text := range []string{
		"web-1\nweb-2",
		"\ufeff# rack 7\r\n\r\n  WEB-1 # web-3\r\nweb-2\r\nweb-1\r\n",
		"web-1, web-2,",
		"web-1\tweb-2;",
		`["web-1", "web-2"]`,
		"- web-1\n- web-2\n",
		"node/web-1\nnode/web-2\n",
		"\x1b[1mNAME  STATUS\x1b[0m\nweb-1  \x1b[32mReady\x1b[0m\nweb-2  Ready\n",
		rows,
		"NAME   STATUS   ROLES   AGE   VERSION\n" + rows,
		"NAME   STATUS\nweb-1   Ready\nweb-1 web-2\n",
		"NAME   ZONE\nweb-1   east\nweb-2   west\n",
		"[\n  \"web-1\",\n  \"web-2\"\n]\n",
		`{"kind":"NodeList","items":[{"metadata":{"name":"web-1"}},{"metadata":{"name":"web-2"}}]}`,
		"apiVersion: v1\r\nitems:\r\n- kind: Node\r\n  metadata:\r\n    name: web-1\r\n\r\n  spec:\r\n    taints:\r\n    - key: a\r\n- {kind: Node, metadata: {name: web-2}}\r\nkind: List",
		"---\nkind: List\napiVersion: v1\nitems:\n  - {kind: Node, metadata: {name: web-1}}\n# two\n  - {kind: Node, metadata: {name: web-2}}\n",
		"apiVersion: v1\nkind: List\nitems: [{kind: Node, metadata: {name: web-1}}]\n---\napiVersion: v1\nkind: Node\nmetadata: {name: web-2}\n",
	} {
		if got, err := ParseNodeList("f", []byte(text)); err != nil || !slices.Equal(got, []string{"web-1", "web-2"}) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
	if got, err := ParseNodeList("f", []byte("[2001:DB8:0::1] 192.0.2.1")); err != nil || !slices.Equal(got, []string{"2001:db8::1", "192.0.2.1"}) {
		t.Errorf("addresses: got %q, %v", got, err)
	}
}

func TestBadNodeListsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"# none\n,\n":                                 "f: the list names no node",
		"[workers]\nweb-1\nweb-2\n":                   "f:1: this looks like an Ansible inventory; give node names",
		"web-1 ansible_host=192.0.2.1\nweb-2\n":       "f:1: this looks like an Ansible inventory",
		"all:\n  hosts:\n    web-1:\n":                "f:1: this looks like an Ansible inventory",
		"Hostname;Successor\nweb-1;web-2\n":           "f:1: this looks like the heading of a CSV file",
		"NAME,ZONE\nweb-1,east\n":                     "f:1: this looks like the heading of a CSV file",
		strings.Repeat("a=1\n", 50):                   `f:1: "a=1" is not a node name, and many more such problems follow; give`,
		`{"kind":"List","items":[{"kind":"Node","met`: "f: this is not one whole JSON object",
		`{"kind":"Pod","metadata":{"name":"web-1"}}`:  `f: this holds an object of kind "Pod"`,
		"apiVersion: v1\nitems:\n- kind: Node\n- kind: Node\n\tmetadata: {}\nkind: List": "f:5: the line is indented with a tab",
		"apiVersion: v1\nitems:\n- kind: Node\nkind: List\n```\n":                        "f:5: the line is a Markdown fence",
		`{"kind":"Node"}`:            "f: this holds a Node with no metadata.name",
		`{"kind":"List","items":[]}`: "f: the list names no node",
		"apiVersion: v1\nitems:\n- kind: Node\n  metadata:\n    name: web-1": "f: this has no kind, so it is cut short",
		"NAME   STATUS\n":       "f: the list names no node",
		"web-1\npod/a\n\nweb-*": "f:2: \"pod/a\" is not a node name\nf:4: \"web-*\" is not a node name",
	} {
		_, err := ParseNodeList("f", []byte(text))
		wantError(t, text, err, want)
	}
}
