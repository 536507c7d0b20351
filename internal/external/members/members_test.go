package members

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/rules/quorum"
	"github.com/cked/cked/internal/test/testcluster/loopback"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

func clusterOf(etcd *testetcd.Cluster) Cluster {
	return Cluster{Guard: func() error { return nil }, Config: config.Etcd{
		Endpoints: etcd.Endpoints, Timeout: 5 * time.Second, CAFile: etcd.CAFile, CertFile: etcd.CertFile, KeyFile: etcd.KeyFile,
	}}
}

// eventually outlasts elections, and the five seconds for which etcd distrusts a new connection.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	}) != nil {
		t.Fatal(last)
	}
}

func awaitMembers(t *testing.T, c Cluster, want string) (members []cked.Member) {
	t.Helper()
	eventually(t, func() (err error) {
		members, err = c.List(t.Context())
		var words []string
		for _, m := range members {
			words = append(words, fmt.Sprint(m.Name, ":", m.Healthy))
		}
		if slices.Sort(words); strings.Join(words, " ") != want {
			return errors.Join(err, fmt.Errorf("the members are %v, want %s", words, want))
		}
		return nil
	})
	return members
}

func on(m *testetcd.Member) *cked.Entry {
	return &cked.Entry{Node: "cp", Machine: cked.Machine{Addresses: []string{m.PeerAddress}}}
}

func TestADeadMemberGoesBeforeAHealthyOne(t *testing.T) {
	t.Parallel()
	etcd := testetcd.New(t, testetcd.Options{Members: 3, TLS: true})
	c := clusterOf(etcd)
	// The others are found through the one that is configured, which is the one to go last.
	c.Config.Endpoints = etcd.Endpoints[:1]
	awaitMembers(t, c, "etcd-1:true etcd-2:true etcd-3:true")
	etcd.Members[2].Stop()
	members := awaitMembers(t, c, "etcd-1:true etcd-2:true etcd-3:false")
	if _, _, err := quorum.Spare(members, on(etcd.Members[0])); err == nil {
		t.Fatal("one of the two healthy members could be spared")
	}

	remove := func(c Cluster, m *testetcd.Member) error {
		member, others, err := quorum.Spare(members, on(m))
		if err != nil {
			return err
		}
		return c.Remove(t.Context(), *member, others)
	}
	deposed, errDeposed := c, errors.New("deposed")
	deposed.Guard = func() error { return errDeposed }
	if err := remove(deposed, etcd.Members[2]); !errors.Is(err, errDeposed) {
		t.Fatalf("got %v", err)
	}
	awaitMembers(t, c, "etcd-1:true etcd-2:true etcd-3:false")
	for range 2 { // the second time as after a crash
		eventually(t, func() error { return remove(c, etcd.Members[2]) })
	}
	members = awaitMembers(t, c, "etcd-1:true etcd-2:true")
	eventually(t, func() error { return remove(c, etcd.Members[0]) })
	awaitMembers(t, clusterOf(etcd), "etcd-2:true")
}

func TestALearnerIsMarkedAsOne(t *testing.T) {
	t.Parallel()
	etcd := testetcd.New(t, testetcd.Options{})
	port, err := loopback.Reserve("127.0.0.1")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	if _, err := etcd.Client.MemberAddAsLearner(t.Context(), []string{"http://" + port.String()}); err != nil {
		t.Fatal(err)
	}
	for _, m := range awaitMembers(t, clusterOf(etcd), ":false etcd-1:true") {
		if m.Learner != (m.Name == "") {
			t.Errorf("got %+v", m)
		}
	}
}

func TestAnEtcdOutOfReachIsExplained(t *testing.T) {
	t.Parallel()
	etcd := testetcd.New(t, testetcd.Options{})
	etcd.Members[0].Stop()
	c := clusterOf(etcd)
	c.Config.Timeout = 200 * time.Millisecond
	if _, err := c.List(t.Context()); !strings.Contains(fmt.Sprint(err), "connection refused; check cluster-etcd") {
		t.Errorf("got %v", err)
	}
}

func TestAnAlarmIsNamedWithItsMemberAndItsRemedy(t *testing.T) {
	t.Parallel()
	etcd := testetcd.New(t, testetcd.Options{Members: 3})
	members := awaitMembers(t, clusterOf(etcd), "etcd-1:true etcd-2:true etcd-3:true")
	full := members[slices.IndexFunc(members, func(m cked.Member) bool { return m.Name == "etcd-2" })]
	raise := &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_ACTIVATE, MemberID: full.ID, Alarm: etcdserverpb.AlarmType_NOSPACE}
	if _, err := etcdserverpb.NewMaintenanceClient(etcd.Client.ActiveConnection()).Alarm(t.Context(), raise); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() error {
		members, err := clusterOf(etcd).List(t.Context())
		if err != nil {
			return err
		}
		_, _, removal := quorum.Spare(members, on(etcd.Members[0]))
		for _, err := range []error{removal, quorum.SurvivesOutage(members, on(etcd.Members[0]))} {
			if got := fmt.Sprint(err); !strings.Contains(got, "member etcd-2 has raised the alarm NOSPACE") || !strings.Contains(got, "`etcdctl alarm disarm`") {
				return fmt.Errorf("got %s", got)
			}
		}
		return nil
	})
}
