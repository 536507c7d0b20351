package capacity

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// stage is how far a node got through the checks. The remedy that a user is given is for the nodes
// that got furthest.
type stage int

const (
	stageLeaving stage = iota
	stageClosed
	stageSelector
	stageVolume
	stageTaint
	stagePort
	stageResource
	stageTopology
	stageSpread
)

// reason is what rules a node out.
type reason struct {
	stage stage
	// one and many say it of one node and of several.
	one, many string
	remedy    string
}

const addNode = "add a node"

var (
	retiring        = are(stageLeaving, "retiring", addNode)
	drainedByOthers = are(stageLeaving, "being removed by another tool", addNode)
	notReady        = are(stageClosed, "not Ready", "bring a node back, or add one")
	cordoned        = are(stageClosed, "cordoned", "uncordon a node, or add one")

	unselected = &reason{
		stageSelector, "does not match its node selector or affinity", "do not match its node selector or affinity",
		"add or label a node to match, or relax the selector",
	}
	outOfReach = &reason{
		stageVolume, "cannot reach its volume", "cannot reach its volume",
		"add a node where the volume is, or move the data",
	}
	podsFull = have(stageResource, "too many pods", "add a node, or raise the kubelets' maxPods")

	lackCPU     = lackResource("cpu")
	lackMemory  = lackResource("memory")
	lackStorage = lackResource("ephemeral-storage")
)

func are(s stage, what, remedy string) *reason {
	return &reason{s, "is " + what, "are " + what, remedy}
}

func have(s stage, what, remedy string) *reason {
	return &reason{s, "has " + what, "have " + what, remedy}
}

func lack(s stage, what, remedy string) *reason {
	return &reason{s, "lacks " + what, "lack " + what, remedy}
}

func would(s stage, what, remedy string) *reason {
	return &reason{s, "would " + what, "would " + what, remedy}
}

func lackResource(name string) *reason {
	return lack(stageResource, name, "add a node, or lower requests for "+name)
}

func lackOS(name string) *reason {
	return &reason{stageSelector, "does not run " + name, "do not run " + name, "add a " + name + " node"}
}

// tally counts nodes by reason.
type tally []share

type share struct {
	*reason
	nodes int
}

func (t *tally) add(r *reason, nodes int) {
	for i := range *t {
		if (*t)[i].reason == r {
			(*t)[i].nodes += nodes
			return
		}
	}
	*t = append(*t, share{r, nodes})
}

// maxReasons bounds a message in a cluster with many kinds of taint.
const maxReasons = 5

// explain sorts the tally and puts it into words.
func (t tally) explain() string {
	if len(t) == 0 {
		return "the cluster has no nodes; " + addNode
	}
	slices.SortFunc(t, func(a, b share) int {
		return cmp.Or(int(b.stage-a.stage), b.nodes-a.nodes, strings.Compare(a.many, b.many))
	})
	text := make([]byte, 0, 256)
	for i, s := range t {
		if i > 0 {
			text = append(text, ", "...)
		}
		if i == maxReasons {
			rest := 0
			for _, s := range t[i:] {
				rest += s.nodes
			}
			s = share{are(0, "ruled out otherwise", ""), rest}
		}
		noun, phrase := " nodes", s.many
		if s.nodes == 1 {
			noun, phrase = " node", s.one
		}
		text = strconv.AppendInt(text, int64(s.nodes), 10)
		if i == 0 {
			text = append(text, noun...)
		}
		text = append(append(text, ' '), phrase...)
		if i == maxReasons {
			break
		}
	}
	return string(append(append(text, "; "...), t[0].remedy...))
}
