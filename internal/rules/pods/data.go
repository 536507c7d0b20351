package pods

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
)

// Data is a volume whose content does not follow its pod to another node.
type Data struct {
	ID     cked.DataID       `json:"-"`
	Source live.VolumeSource `json:"source"`
	// Volume is its name in the pod's spec, or the name of the PersistentVolume.
	Volume   string `json:"volume"`
	HostPath string `json:"host_path,omitempty"`
	Claim    string `json:"claim,omitempty"`
	// Workload, Pod and MountPaths are empty for a claim that no pod on the node writes to.
	Workload   string   `json:"workload,omitempty"`
	Pod        string   `json:"pod,omitempty"`
	MountPaths []string `json:"mount_paths,omitempty"`
	// Consented says that the settings, a waiver or an answer at a prompt lets it be lost.
	Consented bool `json:"consented"`
}

// Reason returns the blocker that the data raises until someone consents.
func (d Data) Reason() cked.Reason {
	if d.Source == live.EmptyDir {
		return cked.ReasonEmptyDir
	}
	return cked.ReasonLocalVolume
}

// String gives a phrase such as "emptyDir data at /var/lib/postgresql".
func (d Data) String() string {
	name := string(d.Source) + " " + cmp.Or(d.HostPath, d.Volume)
	if d.Claim != "" {
		name = "claim " + d.Claim
	}
	if len(d.MountPaths) == 0 {
		return name
	}
	return name + " at " + strings.Join(d.MountPaths, ", ")
}

// DataOf returns the data that is lost if a pod is moved. It leaves out the PersistentVolumes that
// are tied to the node, which count with or without a pod.
func (r *Rules) DataOf(pod *live.Pod) (data []Data) {
	for _, m := range pod.Mounts {
		d := Data{ID: cked.DataID{Owner: pod.UID, Volume: m.Volume}, Source: m.Source, Volume: m.Volume, HostPath: m.HostPath}
		counts := r.DiskIsLost
		switch m.Source {
		case live.EmptyDir:
			counts = !r.isScratch(pod, m.Volume) && !r.unstartedJob(pod)
		case live.PersistentVolume:
			pv := r.View.VolumeAt(pod, m)
			counts = r.DiskIsLost && pv != nil && pv.UnpinnedHostPath
			if counts {
				d = r.VolumeData(pv)
			}
		case live.HostPath:
		}
		if counts {
			d.Workload, d.Pod, d.MountPaths, d.Consented = r.View.DescribeOwner(pod), pod.String(), m.Paths, r.consents(d)
			data = append(data, d)
		}
	}
	return data
}

// VolumeData returns the data in a PersistentVolume on the entry's node.
func (r *Rules) VolumeData(pv *live.Volume) Data {
	d := Data{ID: cked.DataID{Owner: pv.ClaimUID, Volume: pv.Name}, Source: live.PersistentVolume, Volume: pv.Name, Claim: pv.Claim.String()}
	d.Consented = r.consents(d)
	return d
}

func (r *Rules) consents(d Data) bool {
	return d.Source == live.EmptyDir && r.Settings.EmptyDir == cked.EmptyDirEvict ||
		r.Entry.Allows(d.Reason()) || slices.Contains(r.Entry.MayLose, d.ID)
}

// isScratch reports whether the settings or the pod's owner say that an emptyDir holds nothing of value.
func (r *Rules) isScratch(pod *live.Pod, volume string) bool {
	for name := range strings.SplitSeq(pod.Annotations[live.SafeVolumesAnnotation], ",") {
		if strings.TrimSpace(name) == volume {
			return true
		}
	}
	return pod.Annotations[live.SafeToEvictAnnotation] == "true" || slices.ContainsFunc(r.Settings.ScratchVolumes, func(glob string) bool {
		// The settings have been validated, and a bad pattern would match nothing.
		matches, _ := path.Match(glob, volume)
		return matches
	})
}

// Objections returns a Block for each reason for which some of a pod's data may not be lost.
func Objections(data []Data) (blocks []Verdict) {
	for _, reason := range [...]cked.Reason{cked.ReasonEmptyDir, cked.ReasonLocalVolume} {
		kept := slices.DeleteFunc(slices.Clone(data), func(d Data) bool { return d.Consented || d.Reason() != reason })
		if len(kept) > 0 {
			blocks = append(blocks, Verdict{Action: Block, Reason: reason, Why: wouldBeLost(kept)})
		}
	}
	return blocks
}

func localData(r *Rules, pod *live.Pod) Verdict {
	data := r.DataOf(pod)
	if len(data) == 0 {
		return Verdict{}
	}
	if blocks := Objections(data); len(blocks) > 0 {
		return blocks[0]
	}
	return Verdict{Action: Evict, Why: wouldBeLost(data)}
}

func wouldBeLost(data []Data) string {
	names := make([]string, len(data))
	for i, d := range data {
		names[i] = d.String()
	}
	return phrase.Clip("the data in its "+phrase.List(names)) + " would be lost"
}
