package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/cked/cked"
)

// checker holds cked to its promises. It calls none of the engine, and judges by what is true of
// machines and pods, not by what a cache shows.
//
// No program can rule out a change between its last read and its write. So an effect is held against
// cked only for what was already so when the decision behind it was made.
type checker struct {
	*world
	// blur is how far a cache may be behind. Gates, which go by caches, are judged without the
	// nodes that have changed more recently.
	blur time.Duration
	// disturbed is until when faults excuse the server for standing still.
	disturbed moment

	owners  map[placedMark]owner
	stories map[cked.EntryID]*story
	// uncordoned holds the Nodes that someone other than cked has uncordoned.
	uncordoned map[types.UID]bool
	// listed holds each name that a valid node list has had.
	listed map[string]bool
	// lastRound is when a server last decided.
	lastRound        moment
	roundsThisMinute int
	outages          map[*machine][]*outage
	// deadAfter is that of the last valid settings.
	deadAfter time.Duration
	// met holds the situations that this run has been in.
	met map[situation]bool

	replicas    replicaChecker
	maintenance maintenanceChecker
	rollouts    rolloutChecker
}

// The promises, by which failures are named.
const (
	noBypass     = "no PodDisruptionBudget is bypassed"
	onlyMeant    = "only the object meant is touched"
	badInput     = "bad input retires nothing"
	exactUndo    = "cancel undoes what cked did, and nothing else"
	nothingLost  = "a crash loses nothing"
	saysWhy      = "whatever waits says why"
	staysUp      = "applications stay up"
	onlyDown     = "only a machine that is down is fenced, and one at a time"
	withinBudget = "no budget is exceeded"
	legalStatus  = "every change of status is in the table"
	onlyOnce     = "no procedure runs twice unasked"
	staysOut     = "a node in maintenance stays out until it works or is asked for"
	inWaves      = "a rollout goes wave by wave, and only while it runs"
)

type placedMark struct {
	node string
	mark
}

// owner is who put a mark on a Node.
type owner int

const (
	others owner = iota
	ours
	// disputed is a mark of cked's that someone else has lifted, and may have put back.
	disputed
)

// story is what has been seen of one entry.
type story struct {
	// started and succeeded hold the settings of the programs that have been run for it.
	started, succeeded []string
	// meant is the machine of its first Node, and address what that reported then.
	meant   *machine
	address string
	// lastAddress is what its Node reported when cked deleted it.
	lastAddress string
	// boots is that of its machine when it was admitted, and healthy says that it was not down then.
	boots   int
	healthy bool
	// admitted is when that was, and silent since when it has named no blocker and not changed.
	admitted, silent moment
	// commanded is when a reboot or repair command first ran after that, on a node that was not down.
	commanded moment
	// shutDown is the boot that a reboot command has ended since then, or 0.
	shutDown int
	// parked says that it has been told to give up its slot, and has not taken one since.
	parked bool
	// repairs holds the steps whose command has run.
	repairs []int
}

func newChecker(w *world) *checker {
	c := &checker{
		world: w, blur: 3 * time.Second, owners: map[placedMark]owner{}, stories: map[cked.EntryID]*story{},
		uncordoned: map[types.UID]bool{}, listed: map[string]bool{},
		outages: map[*machine][]*outage{}, deadAfter: cked.DefaultCluster().Decommission.DeadAfter.Duration, met: map[situation]bool{},
	}
	c.replicas = replicaChecker{c, map[*app]*census{}}
	c.maintenance = maintenanceChecker{c, map[jobID]*maintenanceJob{}}
	c.rollouts = rolloutChecker{c, map[cked.EntryID]moment{}, map[cked.EntryID]bool{}}
	return c
}

func (c *checker) broken(promise, format string, args ...any) {
	c.failf("%s: %s", promise, fmt.Sprintf(format, args...))
}

func (c *checker) story(e *cked.Entry) *story {
	if c.stories[e.ID()] == nil {
		c.stories[e.ID()] = &story{admitted: longAgo}
	}
	return c.stories[e.ID()]
}

// warrant returns an entry that was in etcd when a task started, is for the hardware that the task
// acts on, and fits. There is none for a stranger.
func (c *checker) warrant(m *machine, by *task, fits func(*cked.Entry) bool) *cked.Entry {
	for _, e := range by.basis.Entries {
		if e.Node == m.name && (e.Machine.SystemUUID == m.serial || m.installed >= by.began) && fits(e) {
			return e
		}
	}
	return nil
}

// dedicated reports whether a machine's Node has the declared taint, or has been replaced since a task began.
func (c *checker) dedicated(m *machine, by *task) bool {
	return m.registered >= by.began || slices.ContainsFunc(marksOf(m.node), func(on mark) bool { return on.key == declaredTaint })
}

func admitted(e *cked.Entry) bool {
	return e.Attempt != nil && e.Status != cked.Queued && e.Status != cked.Cancelling
}

// hookRan reports whether the hook at a point has succeeded for an entry, or there is none.
func (c *checker) hookRan(e *cked.Entry, point cked.HookPoint, settings *cked.Cluster) bool {
	_, set := settings.Decommission.Hooks[point]
	return !set || e.Queue != cked.Decommissions || slices.Contains(c.story(e).succeeded, string(point))
}

func (c *checker) nodeChanged(m *machine, before *corev1.Node, e edit, by *task) {
	c.readinessChanged(m)
	if by != nil && m.node == nil {
		c.nodeDeleted(m, before, by)
	}
	for _, added := range e.added {
		if by != nil {
			c.markAdded(m, added, by)
			c.owners[placedMark{m.name, added}] = ours
		}
	}
	for _, removed := range e.removed {
		if by == nil && removed == cordon {
			c.uncordoned[before.UID] = true
		}
		if by != nil && removed == cordon && m.node != nil {
			c.maintenance.reopened(m, by)
		}
		key := placedMark{m.name, removed}
		switch was := c.owners[key]; {
		case by == nil && m.node != nil && was != others:
			c.owners[key] = disputed
		case by != nil && m.node != nil && was == others:
			c.broken(exactUndo, "%s took %s from %s, and someone else had put it there", by.name, removed, m.name)
		default:
			delete(c.owners, key)
		}
	}
	if m.node == nil {
		delete(c.owners, placedMark{m.name, cordon})
	}
}

func (c *checker) markAdded(m *machine, added mark, by *task) {
	switch {
	case added.key == corev1.TaintNodeOutOfService && m.power != off:
		c.broken(noBypass, "%s is put out of service, and its machine is %s", m.name, m.power)
	case by.name == "update-node":
		if p := c.victim(m, &by.writer, func(p *pod) bool { return !p.tolerant() && p.app.budget != nil }); p != nil && added.detail == "NoExecute" {
			c.broken(noBypass, "the taint %s on %s deletes %s", added, m.name, p.name)
		}
	case c.warrant(m, by, func(e *cked.Entry) bool {
		keptOut := e.Queue == cked.Decommissions && e.Result != "" && e.Result != cked.Replaced && (!e.Forgotten || e.Status != cked.Done)
		marksOnly := added != cordon && added.detail != "NoSchedule"
		// A cancel does not stop a machine that may be going down, so its node stays closed for a while.
		goingDown := e.Status == cked.Cancelling && e.Attempt != nil && e.Attempt.Run != nil
		return keptOut || admitted(e) || goingDown || marksOnly && e.Status == cked.Queued
	}) == nil && !c.lastWord(m, by):
		c.broken(onlyMeant, "%s put %s on %s, whose machine has no entry that calls for it", by.name, added, m.name)
	}
}

// lastWord reports whether a task rests on a finished entry that someone has forgotten too
// recently for the server to know.
func (c *checker) lastWord(m *machine, by *task) bool {
	return slices.ContainsFunc(by.mirror.Entries, func(e *cked.Entry) bool { return e.Retired() && e.Machine.SystemUUID == m.serial })
}

// victim returns a pod that has run on a machine since before a decision, and fits.
func (c *checker) victim(m *machine, by *writer, fits func(*pod) bool) *pod {
	for _, p := range c.pods {
		if p.node == m && p.running() && !p.app.fixed() && p.bound < by.began && fits(p) {
			return p
		}
	}
	return nil
}

func (c *checker) nodeDeleted(m *machine, node *corev1.Node, by *task) {
	i := slices.IndexFunc(c.stored.Entries, func(e *cked.Entry) bool {
		return e.Status == cked.Removing && e.Machine.UID == node.UID && e.Machine.SystemUUID == m.serial && !e.KeepNode
	})
	if i < 0 {
		c.broken(onlyMeant, "%s is deleted, and no entry is removing that Node and machine", m.name)
		return
	}
	e := c.stored.Entries[i]
	c.story(e).lastAddress = addressOf(node)
	for _, p := range c.pods {
		// A pod that tolerates the cordon may land at any instant. No other has an excuse.
		excused := p.app.fixed() || p.tolerant() && (p.bound >= by.began || e.Allows(cked.ReasonPodReturns))
		if p.node == m && p.phase != corev1.PodSucceeded && m.power != off && !excused {
			c.broken(noBypass, "%s is deleted under pod %s", m.name, p.name)
		}
	}
	if !c.hookRan(e, cked.PostDrain, by.basis.Cluster) {
		c.broken(nothingLost, "%s is deleted before its post_drain hook has succeeded", m.name)
	}
	if m.member {
		c.broken(nothingLost, "%s is deleted, and its etcd member is left behind", m.name)
	}
}

func (c *checker) podSentAway(p *pod, evicted bool, by *task) {
	if p.node == nil || p.node.name != by.Node {
		c.broken(onlyMeant, "%s of %s sent away %s, which is not on that node", by.name, by.Node, p.name)
		return
	}
	e := c.warrant(p.node, by, admitted)
	c.replicas.replicaTaken(p, e, by)
	switch {
	// A surge is settled whatever has become of its entry, and a declared taint's pods are evicted first.
	case evicted && (p.surged() || by.Entry == nil && p.app.replicated() && p.app.budget == nil && c.dedicated(p.node, by)):
	case e == nil:
		c.broken(onlyMeant, "%s is sent away from %s, whose machine is not being drained", p.name, p.node.name)
	case by.basis.Halt() != nil || by.basis.Paused[e.Queue]:
		c.broken(badInput, "%s is sent away while its queue stands still", p.name)
	case !c.hookRan(e, cked.PreDrain, by.basis.Cluster):
		c.broken(nothingLost, "%s is sent away before the pre_drain hook has succeeded", p.name)
	case p.app.fixed() || p.app.kind == bare && !e.Allows(cked.ReasonBarePod):
		c.broken(onlyMeant, "%s is sent away, and nothing would start it elsewhere", p.name)
	case !evicted && (e.Queue != cked.Reboots || by.basis.Cluster.Reboot.ProtectedNamespaces == nil):
		c.broken(noBypass, "%s is deleted without an eviction", p.name)
	}
}

func (c *checker) programRan(m *machine, succeeded bool, by *task) {
	setting, e, s := by.Info, by.Entry, c.story(by.Entry)
	if s.started = append(s.started, setting); succeeded {
		s.succeeded = append(s.succeeded, setting)
	}
	if e.Maintenance != nil {
		c.maintenance.programRan(m, succeeded, by)
	}
	disrupts := setting == "reboot_command" || setting == "repair_command" || setting == settingProcedure
	if disrupts && c.surelyUp(e) {
		s.commanded = min(s.commanded, c.now)
	}
	if succeeded && disrupts {
		c.commandRan(m, by)
	}
	if setting == "repair_command" {
		if slices.Contains(s.repairs, e.Repair.Step) {
			c.broken(nothingLost, "step %d of the repair of %s runs twice, and has no retries", e.Repair.Step+1, m.name)
		}
		s.repairs = append(s.repairs, e.Repair.Step)
	}
	needsEmpty := setting == "reboot_command" || setting == settingProcedure || setting == string(cked.PostDrain) || setting == string(cked.PostRemove) && m.node != nil
	switch victim := c.victim(m, &by.writer, func(p *pod) bool { return !p.tolerant() }); {
	// A repair is for whatever hardware has the name, and a check only looks.
	case e.Queue == cked.Repairs || strings.HasSuffix(setting, "check_command") || setting == settingSkipIf || setting == settingCheck:
	case c.warrant(m, by, func(other *cked.Entry) bool { return other.ID() == e.ID() }) == nil && m.node != nil:
		c.broken(onlyMeant, "%s runs on %s, which is another machine than that of its entry", setting, m.name)
	case setting == string(cked.Fence):
		c.fenceRan(m, succeeded, by)
	case needsEmpty && victim != nil && m.power != off && m.changed < by.began:
		c.broken(noBypass, "%s runs on %s under pod %s", setting, m.name, victim.name)
	}
}

func (c *checker) memberRemoved(m *machine, by *task) {
	voters, healthy := 0, 0
	for _, other := range c.machines {
		if other.member {
			if voters++; other.power == up || other.switched >= by.began {
				healthy++
			}
		}
	}
	if healthy <= voters/2 {
		c.broken(withinBudget, "without the member of %s, %d of %d are healthy", m.name, healthy, voters)
	}
	if c.warrant(m, by, admitted) == nil {
		c.broken(onlyMeant, "the member of %s is removed, and that machine is not being retired", m.name)
	}
}

// mostRounds is far more decisions than any minute of a model fleet calls for.
const mostRounds = 1500

// decided catches a lost wake-up, which leaves work to the backstop, and a loop that spins.
func (c *checker) decided(acts bool) {
	if acts && c.now-c.lastRound == backstop {
		c.broken(nothingLost, "only the backstop found that there was work to do")
	}
	if c.now.Truncate(time.Minute) != c.lastRound.Truncate(time.Minute) {
		c.roundsThisMinute = 0
	}
	if c.roundsThisMinute++; c.roundsThisMinute > mostRounds {
		c.printStatus()
		c.broken("the loop rests", "it has decided %d times in one minute", c.roundsThisMinute)
	}
	c.lastRound = c.now
}
