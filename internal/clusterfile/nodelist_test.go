package clusterfile

import (
	"slices"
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
		"# none\n,\n":           "f: the list names no node",
		"NAME   STATUS\n":       "f: the list names no node",
		"web-1\npod/a\n\nweb-*": "f:2: \"pod/a\" is not a node name\nf:4: \"web-*\" is not a node name",
	} {
		_, err := ParseNodeList("f", []byte(text))
		wantError(t, text, err, want)
	}
}
