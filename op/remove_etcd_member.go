package op

import (
	"context"
	"fmt"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/work"
	"github.com/cked/cked/internal/rules/quorum"
)

// MemberRemoved is in an entry's StepsDone once its machine has no etcd member.
const MemberRemoved = "removing/etcd-member"

// RemoveEtcdMember removes the member of a control-plane node, if a fresh look shows that the
// others can do without it.
func RemoveEtcdMember(r Removal) cked.Operator {
	return newOperator(work.MemberRemoval, r.Entry.Node, cked.Command{Name: "remove-member", Target: r.Entry.Node},
		func(ctx context.Context, inf cked.Infrastructure, leaderKey string) error {
			e := r.Entry.Clone()
			members, err := inf.Members().List(ctx)
			if err != nil {
				return noQuorum(err)
			}
			member, others, err := quorum.Spare(members, e)
			if err != nil {
				return noQuorum(err)
			}
			outcome := "etcd has no member on this machine"
			if member != nil {
				// A member is known only by its address, which may have gone to another machine.
				for _, host := range quorum.Hosts(*member) {
					if err := confirmSoleHolder(ctx, inf, e, host); err != nil {
						return noQuorum(fmt.Errorf("member %x may not be this node's; remove it with etcdctl if it is: %w", member.ID, err))
					}
				}
				// Once an attempt has been made there is no way back, and the Node may be gone.
				if !e.Attempt.Irreversible {
					if err := inf.Members().CheckRights(ctx); err != nil {
						return noQuorum(err)
					}
					if _, err := r.commit(ctx, inf, leaderKey, e, true); err != nil {
						return err
					}
				}
				if err := inf.Members().Remove(ctx, *member, others); err != nil {
					return noQuorum(err)
				}
				outcome = fmt.Sprintf("removed etcd member %x (%s)", member.ID, member.Name)
			}
			return amend(ctx, inf, leaderKey, e, func(e *cked.Entry) { noteStep(e, MemberRemoved, cked.Event{At: r.Now, Message: outcome}) })
		})
}

func noQuorum(err error) error {
	return &work.Refusal{Reason: cked.ReasonQuorum, Object: "etcd", Err: err}
}
