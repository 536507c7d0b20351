// Package quorum decides whether an etcd cluster can spare a node's member.
package quorum

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/text/phrase"
)

// Spare returns the member that runs on an entry's machine, or nil if none does, and the others.
// It fails if that member cannot be told for sure, or if the others could not do without it.
func Spare(members []cked.Member, e *cked.Entry) (member *cked.Member, others []cked.Member, err error) {
	if member, others, err = find(members, e); member == nil {
		return nil, others, err
	}
	for _, m := range members {
		if err := alarmOf(m, members); err != nil {
			return member, others, err
		}
	}
	return member, others, check(*member, others)
}

// SurvivesStop fails if etcd would lose its quorum were an entry's machine to stop. Unlike a removal,
// that leaves the member among the voters.
func SurvivesStop(members []cked.Member, e *cked.Entry) error {
	member, others, err := find(members, e)
	switch {
	case member == nil || member.Learner:
		return err
	// One that is down can be stopped. One that reports an alarm still runs, and may be needed.
	case !member.Healthy:
		return alarmOf(*member, members)
	}
	voters, healthy := count(others)
	if need := (voters+1)/2 + 1; healthy < need {
		return fmt.Errorf("with member %s stopped, %d of %s would be healthy and a quorum takes %d", member.Name, healthy, phrase.Count(voters+1, "voter"), need)
	}
	return nil
}

// SurvivesOutage is SurvivesStop for a machine that comes back. With one or two voters no member
// could ever be spared, so the entry may waive the quorum then.
func SurvivesOutage(members []cked.Member, e *cked.Entry) error {
	if Waivable(members) && e.Allows(cked.ReasonQuorum) {
		return nil
	}
	return SurvivesStop(members, e)
}

// Waivable reports whether etcd has too few voters to outlast the outage of any.
func Waivable(members []cked.Member) bool {
	voters, _ := count(members)
	return voters <= 2
}

func find(members []cked.Member, e *cked.Entry) (member *cked.Member, others []cked.Member, err error) {
	names := append([]string{e.Node}, e.Machine.Addresses...)
	for _, m := range members {
		switch here := slices.ContainsFunc(Hosts(m), func(host string) bool { return isAmong(host, names) }); {
		case here && member != nil:
			return nil, nil, fmt.Errorf("both members %x and %x have this node's address; remove the stale one with etcdctl", member.ID, m.ID)
		case here:
			member = &m
		default:
			others = append(others, m)
		}
	}
	if member != nil {
		return member, others, nil
	}
	if i := slices.IndexFunc(others, func(m cked.Member) bool { return resembles(m, e.Node) }); i >= 0 {
		return nil, nil, fmt.Errorf("member %x has this node's name but none of its addresses; remove it with etcdctl if it is this node's", others[i].ID)
	}
	return nil, others, nil
}

// Hosts returns where a member's peers reach it.
func Hosts(m cked.Member) []string {
	var found []string
	for _, peer := range m.PeerURLs {
		if u, err := url.Parse(peer); err == nil && u.Hostname() != "" {
			found = append(found, strings.TrimSuffix(u.Hostname(), "."))
		}
	}
	return found
}

func isAmong(host string, names []string) bool {
	ip, _ := netip.ParseAddr(host)
	return slices.ContainsFunc(names, func(name string) bool {
		other, err := netip.ParseAddr(name)
		return err == nil && other == ip || strings.EqualFold(name, host)
	})
}

// resembles reports whether a member's name or host is that of a node, give or take a domain.
func resembles(m cked.Member, node string) bool {
	return slices.ContainsFunc(append(Hosts(m), m.Name), func(name string) bool {
		a, b := strings.ToLower(name)+".", node+"."
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	})
}

// count leaves out learners, which have no vote however healthy they are.
func count(members []cked.Member) (voters, healthy int) {
	for _, m := range members {
		if !m.Learner {
			voters++
			if m.Healthy {
				healthy++
			}
		}
	}
	return voters, healthy
}

// check holds that the voters left keep a quorum.
func check(leaving cked.Member, others []cked.Member) error {
	voters, healthy := count(others)
	if voters == 0 {
		return errors.New("it is the last voting member of etcd; add another first")
	}
	if need := voters/2 + 1; healthy < need {
		return fmt.Errorf("without member %s, %d of %s would be healthy and a quorum takes %d; mend or retire the unhealthy members first",
			leaving.Name, healthy, phrase.Count(voters, "voter"), need)
	}
	return nil
}
