package clusterfile

import (
	"fmt"
	"strings"
	"testing"
)

const clusterfile = `kind: Config
spec: {data: hunter2}
---
apiVersion: sealer.io/v2
kind: Cluster
metadata: {name: osaka}
spec:
  env: [TOKEN=hunter2]
  ssh: {passwd: hunter2}
  hosts:
    - ips: [192.0.2.1, "192.0.2.2:22"]
      roles: [master]
      ssh: {pkPasswd: !hunter2 }
    - ips: ["2001:DB8::3"]
      roles: [node, db]
      env: [TOKEN=hunter2]
      labels: {rack: 7}
      taints: ["db=:NoSchedule;trial-"]
`

func TestSealersHostsBecomeNodesAndNothingElseIsCopied(t *testing.T) {
	got, err := Parser{}.Sealer("f", []byte(clusterfile))
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, got, mustParse(t, `name: osaka
nodes:
- {address: 192.0.2.1, control_plane: true}
- {address: 192.0.2.2, control_plane: true}
- {address: "2001:db8::3", labels: {rack: "7"}, taints: [db:NoSchedule, trial-]}`))
}

func TestSealersOldFormatIsNamed(t *testing.T) {
	const old = "apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nspec:\n  masters: {ipList: [192.0.2.1]}\n"
	_, err := Parser{}.Sealer("f", []byte(old))
	wantError(t, old, err, "f:1: sealer.aliyun.com/v1alpha1 is sealer's old format")
}

func TestBadClusterfilesAreRefusedInTheirOwnTerms(t *testing.T) {
	for _, c := range []struct{ good, bad, want string }{
		{"kind: Cluster", "kind: Plugin", "f: no document has kind: Cluster"},
		{"kind: Config", "kind: Cluster", "f:4: a second document of kind Cluster"},
		{"hosts:", "masters:", "f:4: spec.hosts: there are no hosts"},
		{`["2001:DB8::3"]`, "[]", "f:14: spec.hosts[1].ips: the host has no address"},
		{"2001:DB8::3", "192.0.2.2", `f:14: spec.hosts[1].ips[0]: "192.0.2.2" is already listed as spec.hosts[0].ips[1]`},
		{"rack: 7", "rack: 7 8", "f:17: spec.hosts[1].labels[rack]: "},
		{"labels", "lables", "f:17: spec.hosts[1].lables: unknown key; did you mean labels?"},
		{"passwd: hunter2", "passwd: *hunter2", `f:9: a value that starts with "*"`},
	} {
		_, err := Parser{}.Sealer("f", []byte(strings.Replace(clusterfile, c.good, c.bad, 1)))
		wantError(t, c.bad, err, c.want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the error gives away a secret: %v", err)
		}
	}
}
