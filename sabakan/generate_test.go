package sabakan

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/test/testcluster/testsabakan"
)

const templateYML = `
name: tokyo
nodes:
  - {control_plane: true, user: cp}
  - user: storage
    labels: {cke.cybozu.com/role: ss, disk: hdd}
    taints: ["storage:NoSchedule", "cke.cybozu.com/state=new:NoSchedule"]
`

func templateOf(t *testing.T, yml string) *cked.Cluster {
	template, err := clusterfile.Parser{}.Template("template.yml", []byte(yml))
	if err != nil {
		t.Fatal(err)
	}
	return template
}

// machine is named after the last digit of its address.
func machine(n, role string, state inventory.State) inventory.Machine {
	return inventory.Machine{Serial: n, Address: "10.0.0." + n, Role: role, State: state, RegisterAt: testsabakan.RegisterDate, RetireAt: testsabakan.RetireDate}
}

func generate(t *testing.T, template *cked.Cluster, reply, last []inventory.Machine, nodes map[string]Standing) inventory.Generation {
	t.Helper()
	g, err := Generate(template, reply, last, func(address string) Standing { return nodes[strings.TrimPrefix(address, "10.0.0.")] })
	if err == nil {
		err = g.Cluster.Validate()
	}
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// summary gives each node's number, its kind and its last taint's value.
func summary(c *cked.Cluster) string {
	var nodes []string
	for _, n := range c.Nodes {
		node := strings.TrimPrefix(n.Address, "10.0.0.") + ":" + n.User
		if len(n.Taints) > 0 {
			node += ":" + n.Taints[len(n.Taints)-1].Value
		}
		nodes = append(nodes, node)
	}
	return strings.Join(nodes, " ")
}

func TestAMachineIsLaidOverItsTemplate(t *testing.T) {
	m := machine("1", "ss", inventory.Unreachable)
	m.Rack, m.IndexInRack, m.Labels = 3, 7, map[string]string{"product": "R640", "owner": "two words", "a/b": "c"}
	template := templateOf(t, templateYML)
	g := generate(t, template, []inventory.Machine{m}, nil, nil)

	want := []cked.Node{{Address: "10.0.0.1", User: "storage", Attributes: cked.Attributes{
		Labels: map[string]string{
			"disk": "hdd", "sabakan.cke.cybozu.com/product": "R640",
			"cke.cybozu.com/rack": "3", "topology.kubernetes.io/zone": "rack3", "cke.cybozu.com/index-in-rack": "7",
			"cke.cybozu.com/role": "ss", "node-role.kubernetes.io/ss": "true",
			"cke.cybozu.com/register-month": "2024-07", "cke.cybozu.com/retire-month": "2129-03", "cke.cybozu.com/retire-year": "2129",
		},
		Annotations: map[string]string{
			"cke.cybozu.com/serial": "1", "cke.cybozu.com/register-date": "2024-07-09T10:11:12Z", "cke.cybozu.com/retire-date": "2129-03-01T00:00:00Z",
		},
		Taints: []cked.Taint{{Key: "storage", Effect: "NoSchedule"}, {Key: "cke.cybozu.com/state", Value: "unreachable", Effect: "NoSchedule"}},
	}}}
	if diff := cmp.Diff(want, g.Cluster.Nodes); diff != "" || g.Cluster.Name != "tokyo" {
		t.Errorf("cluster %q (-want +got):\n%s", g.Cluster.Name, diff)
	}
	if len(g.Skipped) != 2 || !strings.Contains(g.Skipped[1], "two words") {
		t.Errorf("skipped %q", g.Skipped)
	}
	if diff := cmp.Diff(templateOf(t, templateYML).Nodes, template.Nodes); diff != "" {
		t.Errorf("the template was changed:\n%s", diff)
	}
}

func TestTheNodeAndTheRoleChooseTheTemplate(t *testing.T) {
	reply := []inventory.Machine{machine("1", "ss", inventory.Healthy), machine("2", "ss", inventory.Uninitialized), machine("3", "cs", inventory.Unhealthy)}
	nodes := map[string]Standing{"1": {Registered: true, ControlPlane: true}}
	for yml, want := range map[string]string{
		templateYML:                     "1:cp 2:storage:new",
		templateYML + "  - user: any\n": "1:cp 2:storage:new 3:any",
	} {
		if got := summary(generate(t, templateOf(t, yml), reply, nil, nodes).Cluster); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestALeavingMachineIsListedOnlyUntilItIsRetired(t *testing.T) {
	reply := []inventory.Machine{machine("1", "ss", inventory.Retiring), machine("2", "ss", inventory.Retired), machine("3", "ss", inventory.Retiring), machine("4", "ss", inventory.Retired)}
	nodes := map[string]Standing{"1": {Registered: true}, "2": {Registered: true}, "4": {Registered: true, Retired: true}}
	if got := summary(generate(t, templateOf(t, templateYML), reply, nil, nodes).Cluster); got != "1:storage:retiring 2:storage:retired" {
		t.Error(got)
	}
}

func TestAMissingMachineStaysForAsLongAsItsNode(t *testing.T) {
	last := []inventory.Machine{machine("1", "ss", inventory.Unreachable), machine("2", "ss", inventory.Healthy), machine("3", "ss", inventory.Healthy)}
	successor := machine("3", "ss", inventory.Healthy)
	successor.Serial = "new"
	g := generate(t, templateOf(t, templateYML), []inventory.Machine{successor}, last, map[string]Standing{"1": {Registered: true}, "3": {Registered: true}})

	missing := last[0]
	missing.Missing = true
	if diff := cmp.Diff([]inventory.Machine{missing, successor}, g.Machines); diff != "" || summary(g.Cluster) != "1:storage:unreachable 3:storage:new" {
		t.Errorf("cluster %s, machines (-want +got):\n%s", summary(g.Cluster), diff)
	}
}

func TestNoClusterIsMadeOfNoMachines(t *testing.T) {
	registered := func(string) Standing { return Standing{Registered: true} }
	_, err := Generate(templateOf(t, templateYML), nil, []inventory.Machine{machine("1", "ss", inventory.Healthy)}, registered)
	wantError(t, err, "reports no machine")
	_, err = Generate(templateOf(t, templateYML), []inventory.Machine{machine("1", "cs", inventory.Healthy)}, nil, registered)
	wantError(t, err, "role")
}
