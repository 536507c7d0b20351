package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cked/cked"
)

// ErrAlarm is why etcd can spare no member that runs. An alarm of one member stops the writes of all,
// and hides which of them are healthy.
var ErrAlarm = errors.New("etcd takes no writes")

// alarmOf returns an ErrAlarm with its remedy if a member reports an alarm.
func alarmOf(reporter cked.Member, members []cked.Member) error {
	if len(reporter.Alarms) == 0 {
		return nil
	}
	// The order in which a member lists them changes.
	alarm := slices.MinFunc(reporter.Alarms, func(a, b cked.MemberAlarm) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.MemberID, b.MemberID))
	})
	name := fmt.Sprintf("%x", alarm.MemberID)
	if i := slices.IndexFunc(members, func(m cked.Member) bool { return m.ID == alarm.MemberID }); i >= 0 {
		name = members[i].Name
	}
	remedy := "replace that member or restore its data"
	if alarm.Kind == "NOSPACE" {
		remedy = "make room with `etcdctl compaction REVISION` and `etcdctl defrag --cluster`, or raise --quota-backend-bytes"
	}
	return fmt.Errorf("%w, because member %s has raised the alarm %s; %s, and then run `etcdctl alarm disarm`", ErrAlarm, name, alarm.Kind, remedy)
}
