package pods

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/model/live"
)

func TestWhatCountsAsConsent(t *testing.T) {
	hostPath := func(s *scene) {
		s.pod.Mounts = append(s.pod.Mounts, live.Mount{Volume: "files", Source: live.HostPath, HostPath: "/srv"})
	}
	hostPathPV := func(path string) change {
		return func(s *scene) {
			s.pod.Claims, s.pod.Mounts = []string{"other", "files"}, []live.Mount{{Volume: "v", Source: live.PersistentVolume, Claim: 1}}
			pv := &corev1.PersistentVolume{Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound}}
			pv.Name, pv.Spec.HostPath = "pv", &corev1.HostPathVolumeSource{Path: path}
			pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "files", UID: "claim"}
			s.View.Volumes.Put(live.VolumeOf(pv))
		}
	}
	reboot := func(s *scene) { s.DiskIsLost = false }
	scratch := func(glob string) change { return func(s *scene) { s.Settings.ScratchVolumes = []string{glob} } }
	listed := func(id cked.DataID) change { return func(s *scene) { s.Entry.MayLose = []cked.DataID{id} } }
	for want, cases := range map[string][][]change{
		"block empty-dir": {
			{withScratch, reboot}, {withScratch, scratch("cach")}, {withScratch, allowing(cked.ReasonLocalVolume)},
			{withScratch, annotated(live.SafeVolumesAnnotation, "cache2")},
			{withScratch, listed(cked.DataID{Owner: "an earlier pod", Volume: "cache"})},
		},
		"block local-volume": {
			{hostPath}, {hostPathPV("/srv")}, {withScratch, hostPath, allowing(cked.ReasonEmptyDir)},
			{withScratch, hostPath, listed(cked.DataID{Owner: "pod", Volume: "cache"})},
			{hostPath, scratch("*"), func(s *scene) { s.Settings.EmptyDir = cked.EmptyDirEvict }},
			{hostPathPV("/srv"), listed(cked.DataID{Owner: "an earlier claim", Volume: "pv"})},
		},
		"evict": {
			{withScratch, scratch("c?c*")}, {withScratch, annotated(live.SafeVolumesAnnotation, "logs, cache")},
			{withScratch, annotated(live.SafeToEvictAnnotation, "true")}, {withScratch, listed(cked.DataID{Owner: "pod", Volume: "cache"})},
			{hostPath, reboot}, {hostPath, allowing(cked.ReasonLocalVolume)}, {hostPathPV("/var/log")}, {hostPathPV("/srv"), reboot},
			{hostPathPV("/srv"), listed(cked.DataID{Owner: "claim", Volume: "pv"})},
		},
	} {
		for i, changes := range cases {
			s := sceneWith(append([]change{func(s *scene) { s.pod.UID = "pod" }}, changes...)...)
			if v := s.Judge(s.pod); strings.TrimSpace(string(v.Action)+" "+string(v.Reason)) != want {
				t.Errorf("%s, case %d: got %+v", want, i, v)
			}
		}
	}
}
