// Package members reads and shrinks the membership of the etcd that Kubernetes runs on.
package members

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/config"
)

// probeTimeout is how long a member may take to count as healthy.
const probeTimeout = 2 * time.Second

// Cluster implements cked.Members.
type Cluster struct {
	Config config.Etcd
	// Guard is asked just before leadership is moved or a member is removed.
	Guard func() error
}

// with calls use with a client of some endpoints, for one request's time.
func (c Cluster) with(ctx context.Context, endpoints []string, timeout time.Duration, use func(context.Context, *clientv3.Client) error) error {
	config := c.Config
	config.Endpoints, config.Timeout = endpoints, timeout
	client, err := config.Client()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return use(ctx, client)
}

// List returns the members. The ClientURLs of each are those at which it proved healthy.
func (c Cluster) List(ctx context.Context) ([]cked.Member, error) {
	var list *clientv3.MemberListResponse
	err := c.with(ctx, c.Config.Endpoints, c.Config.Timeout, func(ctx context.Context, client *clientv3.Client) (err error) {
		list, err = client.MemberList(ctx)
		return err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(c.Config.Diagnose(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the members at %s: %w; check cluster-etcd in the config file", strings.Join(c.Config.Endpoints, ", "), err)
	}
	// A member may advertise an address that only its own host can reach.
	urls := slices.Clone(c.Config.Endpoints)
	for _, m := range list.Members {
		urls = append(urls, m.ClientURLs...)
	}
	slices.Sort(urls)
	urls = slices.Compact(urls)
	answers := make([]answer, len(urls))
	var wg sync.WaitGroup
	for i, url := range urls {
		wg.Go(func() { answers[i] = c.probe(ctx, url) })
	}
	wg.Wait()

	var members []cked.Member
	for _, m := range list.Members {
		member := cked.Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, Learner: m.IsLearner}
		for i, a := range answers {
			switch {
			case a.id != m.ID:
			case a.healthy:
				member.Healthy, member.ClientURLs = true, append(member.ClientURLs, urls[i])
			default:
				member.Alarms = a.alarms
			}
		}
		members = append(members, member)
	}
	return members, nil
}

// answer is what the member at a URL says of itself. It is the zero value if none answers.
type answer struct {
	id uint64
	// healthy says that it has no alarm and is part of a quorum.
	healthy bool
	alarms  []cked.MemberAlarm
}

func (c Cluster) probe(ctx context.Context, url string) (a answer) {
	_ = c.with(ctx, []string{url}, probeTimeout, func(ctx context.Context, client *clientv3.Client) error {
		// This comes first, because etcd panics if a member that has just been removed is asked for its
		// status. A refusal has been through the quorum too.
		_, err := client.Get(ctx, "health")
		inQuorum := err == nil || errors.Is(err, rpctypes.ErrPermissionDenied)
		if !inQuorum && !errors.Is(err, rpctypes.ErrCorrupt) {
			return err
		}
		status, err := client.Status(ctx, url)
		if err == nil {
			a = answer{status.Header.MemberId, inQuorum && len(status.Errors) == 0, alarmsIn(status.Errors)}
		}
		return err
	})
	return a
}

// alarmPattern matches an alarm among the errors of a member's status. Listing the alarms would take more rights.
var alarmPattern = regexp.MustCompile(`memberID:\s*(\d+)\s+alarm:\s*(\w+)`)

func alarmsIn(statusErrors []string) (alarms []cked.MemberAlarm) {
	for _, text := range statusErrors {
		if m := alarmPattern.FindStringSubmatch(text); m != nil {
			id, _ := strconv.ParseUint(m[1], 10, 64)
			alarms = append(alarms, cked.MemberAlarm{MemberID: id, Kind: m[2]})
		}
	}
	return alarms
}

// CheckRights lists the roles. With authentication on, that takes the role root, as a removal does.
func (c Cluster) CheckRights(ctx context.Context) error {
	err := c.with(ctx, c.Config.Endpoints, c.Config.Timeout, func(ctx context.Context, client *clientv3.Client) error {
		_, err := client.RoleList(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot confirm the right to remove a member: %w; the user of cluster-etcd in the config file needs the role root", err)
	}
	return nil
}

// moveLeadership has a healthy voter take over from a member, if that leads. Otherwise etcd would
// take no write from its removal until an election has timed out.
func (c Cluster) moveLeadership(ctx context.Context, member cked.Member, others []cked.Member) error {
	successor := slices.IndexFunc(others, func(m cked.Member) bool { return m.Healthy && !m.Learner })
	if len(member.ClientURLs) == 0 || successor < 0 {
		return nil
	}
	return c.with(ctx, member.ClientURLs, c.Config.Timeout, func(ctx context.Context, client *clientv3.Client) error {
		status, err := client.Status(ctx, member.ClientURLs[0])
		if err != nil || status.Leader != member.ID {
			return err
		}
		if err := c.Guard(); err != nil {
			return err
		}
		_, err = client.MoveLeader(ctx, others[successor].ID)
		return err
	})
}

// Remove removes a member by its ID, through a healthy voter among the others.
func (c Cluster) Remove(ctx context.Context, member cked.Member, others []cked.Member) error {
	if err := c.moveLeadership(ctx, member, others); err != nil {
		return fmt.Errorf("moving leadership away from member %x: %w", member.ID, err)
	}
	var through []string
	for _, other := range others {
		if !other.Learner {
			through = append(through, other.ClientURLs...)
		}
	}
	err := c.with(ctx, through, c.Config.Timeout, func(ctx context.Context, client *clientv3.Client) error {
		if err := c.Guard(); err != nil {
			return err
		}
		_, err := client.MemberRemove(ctx, member.ID)
		return err
	})
	if err != nil && !errors.Is(err, rpctypes.ErrMemberNotFound) {
		return fmt.Errorf("removing member %x: %w", member.ID, err)
	}
	return nil
}
