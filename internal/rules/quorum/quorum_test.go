package quorum

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/cked/cked"
)

var entry = &cked.Entry{Node: "cp-1", Machine: cked.Machine{Addresses: []string{"10.0.0.1", "2001:db8::1"}}}

func member(id uint64, name, host string) cked.Member {
	return cked.Member{ID: id, Name: name, PeerURLs: []string{"https://" + host + ":2380"}, Healthy: true}
}

func TestAMemberIsSparedOnlyIfMostVotersLeftAreHealthy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var members []cked.Member
		// Each healthy voter that stays cancels out one that is not.
		margin := 0
		for i := range rapid.Uint64Range(1, 9).Draw(t, "size") {
			m := member(i+1, "", fmt.Sprint("10.0.0.", i+1))
			m.Healthy, m.Learner = rapid.Bool().Draw(t, "healthy"), rapid.Bool().Draw(t, "learner")
			switch members = append(members, m); {
			case i == 0 || m.Learner:
			case m.Healthy:
				margin++
			default:
				margin--
			}
		}
		leaving, others, err := Spare(rapid.Permutation(members).Draw(t, "order"), entry)
		if (err == nil) != (margin > 0) {
			t.Fatalf("with a margin of %d: %v", margin, err)
		}
		if leaving.ID != 1 || len(others) != len(members)-1 || slices.ContainsFunc(others, func(m cked.Member) bool { return m.ID == 1 }) {
			t.Fatalf("got %v and %v", leaving, others)
		}
	})
}

func TestTheMemberIsToldByItsPeerAddress(t *testing.T) {
	const found, none, doubt = "found", "none", "has this node's name but none of its addresses"
	for _, c := range []struct{ name, host, want string }{
		{"a", "10.0.0.1", found},
		{"a", "[2001:DB8:0::1]", found},
		{"a", "CP-1.", found},
		{"", "10.0.0.11", none},
		{"cp-10", "cp-11.example.com", none},
		{"cp-1", "10.0.0.9", doubt},
		{"CP-1.example.com", "10.0.0.9", doubt},
		{"a", "cp-1.example.com", doubt},
	} {
		got := none
		if m, _, err := Spare([]cked.Member{member(1, c.name, c.host), member(2, "b", "10.0.0.2")}, entry); err != nil {
			got = err.Error()
		} else if m != nil && m.ID == 1 {
			got = found
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	twins := []cked.Member{member(1, "old", "10.0.0.1"), member(2, "b", "10.0.0.2"), member(3, "new", "10.0.0.1")}
	if _, _, err := Spare(twins, entry); !strings.Contains(fmt.Sprint(err), "both members 1 and 3") {
		t.Errorf("got %v", err)
	}
}
