package storage

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/state"
)

func clusterOf(nodes, labels int) *cked.Cluster {
	c := cked.DefaultCluster()
	for i := range nodes {
		n := cked.Node{Hostname: fmt.Sprintf("worker-%04d.rack-%03d.tokyo.example.com", i, i/40)}
		if labels > 0 {
			n.Labels = map[string]string{}
		}
		for j := range labels {
			n.Labels[fmt.Sprintf("example.com/label-%02d", j)] = fmt.Sprintf("value-%05d", i*j)
		}
		c.Nodes = append(c.Nodes, n)
	}
	return c
}

// ckeCluster is in the shape that CKE's client writes: every field it knows, and no other.
const ckeCluster = `{"name":"osaka","nodes":[
{"address":"10.0.0.1","hostname":"","user":"core","control_plane":true,"annotations":null,"labels":null,"taints":null},
{"address":"10.0.0.2","hostname":"db-1","user":"core","control_plane":false,"annotations":null,"labels":{"disk":"nvme"},
 "taints":[{"key":"team","value":"db","effect":"NoSchedule"}]}],
"taint_control_plane":true,"control_plane_tolerations":null,"service_subnet":"10.1.0.0/16","dns_servers":null,"dns_service":"",
"reboot":{"reboot_command":null,"boot_check_command":null,"command_retries":null,"evict_retries":null},
"repair":{"repair_procedures":null},"sabakan":{"spare_node_taint_key":""},"options":{"etcd":{"extra_args":null,"volume_name":"etcd"}}}`

func TestWhatCKEsClientWritesIsUnderstoodAndKeepsThePolicy(t *testing.T) {
	f := setUp(t)
	f.put(keyCluster, ckeCluster)
	f.put(keyConstraints, `{"control-plane-count":3,"minimum-workers-rate":60,"maximum-unreachable-nodes-for-reboot":0}`)
	st := f.load()
	if len(st.Problems) > 0 || !st.Declared || len(st.Cluster.Nodes) != 2 || st.Constraints != (cked.Constraints{ControlPlaneCount: 3, MinimumWorkersRate: 60}) {
		t.Fatalf("got %+v", st)
	}

	c := f.load().Cluster
	c.Decommission.Unlisted, c.Nodes[1].Unschedulable = cked.UnlistedIgnore, new(true)
	must(t, f.SetCluster(f.ctx, ana, st, c))
	f.put(keyCluster, strings.Replace(ckeCluster, "osaka", "kyoto", 1))
	c.Name = "kyoto"
	if diff := cmp.Diff(c, f.load().Cluster, cmp.AllowUnexported(cked.Share{})); diff != "" {
		t.Error(diff)
	}
}

func TestALargeClusterIsStoredAndReadBack(t *testing.T) {
	f := setUp(t)
	// The second would fit uncompressed, but not beside the list of the first one's nodes.
	for _, c := range []*cked.Cluster{clusterOf(5000, 15), clusterOf(4950, 5)} {
		must(t, f.SetCluster(f.ctx, ana, f.load(), c))
		if st := f.load(); !reflect.DeepEqual(c, st.Cluster) {
			t.Errorf("read back %d nodes, with the problems %v", len(st.Cluster.Nodes), st.Problems)
		}
	}
}

func TestOfClustersSetAtOnceOneIsStoredWhole(t *testing.T) {
	f := setUp(t)
	st := f.load()
	won := make(chan *cked.Cluster, 8)
	var rivals sync.WaitGroup
	for i := range cap(won) {
		rivals.Go(func() {
			c := clusterOf(i+1, 1)
			c.Decommission.MaxConcurrent = cked.Percent(i + 1)
			if err := f.SetCluster(f.ctx, ana, st, c); err == nil {
				won <- c
			} else if !errors.Is(err, cked.ErrChanged) {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	if n := len(won); n != 1 || !reflect.DeepEqual(<-won, f.load().Cluster) {
		t.Errorf("%d won, and %+v is stored", n, f.load().Cluster)
	}
}

func TestAListThatNoServerSawLeavesItsTrace(t *testing.T) {
	f := setUp(t)
	first := clusterOf(2, 0)
	must(t, f.SetCluster(f.ctx, ana, f.load(), first))
	must(t, f.SetCluster(f.ctx, ana, f.load(), clusterOf(1, 0)))
	if diff := cmp.Diff([]state.Listing{state.ListingOf(&first.Nodes[0]), state.ListingOf(&first.Nodes[1])}, f.load().Listed); diff != "" {
		t.Error(diff)
	}
}

func TestInvalidSettingsAreNotStored(t *testing.T) {
	f := setUp(t)
	st, template := f.load(), cked.DefaultCluster()
	template.Nodes = []cked.Node{{ControlPlane: true}, {}}
	if f.SetCluster(f.ctx, ana, st, template) == nil || f.SetConstraints(f.ctx, ana, st, cked.Constraints{}) == nil || f.load().Revision != st.Revision {
		t.Error("they were taken")
	}
}

func TestTheFirstLeaderBindsTheState(t *testing.T) {
	f := setUp(t)
	key := f.lead("a", never).Key
	must(t, f.CheckBinding(f.ctx, "osaka"))
	must(t, f.Bind(f.ctx, key, "tokyo"))
	must(t, f.Bind(f.ctx, key, "tokyo"))
	wantError(t, f.Bind(f.ctx, key, "osaka"), ErrRefused)
	wantError(t, f.CheckBinding(f.ctx, "osaka"), ErrRefused)
	if uid, format := f.load().ClusterUID, f.raw(keyFormat); uid != "tokyo" || format != "1" {
		t.Errorf("bound to %q in format %q", uid, format)
	}
}
