package sim

import "github.com/cked/cked"

// situation is something that runs have to get into, or a check would pass for want of a case.
type situation string

const (
	blipWhileQueued     situation = "a queued node blips"
	blipWhileDraining   situation = "a draining node blips"
	admittedNotReady    situation = "a node that is not Ready, and not down, passes the gates"
	admittedNamed       situation = "a node starts that a person named while it was not Ready"
	admittedDead        situation = "a node starts that has been not Ready for dead_after"
	fencedUnnamed       situation = "a node is fenced that nobody named"
	fencesQueued        situation = "a node is fenced while another is due to be"
	addressFollowed     situation = "a program reaches its machine at a new address"
	addressRefused      situation = "a program is held back from an address that another Node reports"
	hookWithoutAddress  situation = "a hook runs with no address"
	unseenMove          situation = "a program misses its machine, in a race that no read can close"
	surgeFinished       situation = "a surged pod is evicted"
	putBack             situation = "a surged pod is put back"
	severalOut          situation = "a replica with no PodDisruptionBudget is evicted while another is out"
	strandedLeft        situation = "a replica leaves that may fit on no other node"
	quorumWaived        situation = "one of two members of etcd is rebooted or repaired, with a waiver"
	cancelledRebootKept situation = "a reboot is cancelled after its command has run"
	netbootUnderWay     situation = "a machineID changes under an open entry"
	netbootRetired      situation = "a retired machine boots with a new machineID"

	lent              situation = "a node is lent to a person"
	parked            situation = "a node is parked"
	skippedByQuestion situation = "skip_if passes over a node"
	checkRefused      situation = "a procedure's check says no"
	retried           situation = "a procedure runs again, as someone has asked"
	givenBack         situation = "a node is given back after its procedure has failed"
	laterProcedure    situation = "a later wave starts a procedure"
	laterReboot       situation = "a later wave starts a reboot"
	laterDecommission situation = "a later wave starts a decommission"
	rolloutFailed     situation = "a rollout fails"
	failureTolerated  situation = "a rollout goes on in spite of a failure"
	canaryReplaced    situation = "another node takes the place of a canary"
	madeAgain         situation = "a rollout makes an entry again that it had withdrawn"
)

var laterWave = map[cked.Queue]situation{cked.Maintenances: laterProcedure, cked.Reboots: laterReboot, cked.Decommissions: laterDecommission}

func (c *checker) blipped(m *machine) {
	for status, s := range map[cked.Status]situation{cked.Queued: blipWhileQueued, cked.Draining: blipWhileDraining} {
		if c.hasEntry(m, func(e *cked.Entry) bool { return e.Status == status }) {
			c.met[s] = true
		}
	}
}

func (c *checker) netbooted(m *machine) {
	if c.retired(m) {
		c.met[netbootRetired] = true
	}
	if c.hasEntry(m, func(e *cked.Entry) bool { return e.Queue == cked.Decommissions && !e.Status.Finished() }) {
		c.met[netbootUnderWay] = true
	}
}
