package cked

import (
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	kindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	// volumeGlobPattern is the characters of a volume's name, and the two wildcards.
	volumeGlobPattern = regexp.MustCompile(`^[a-z0-9*?-]{1,63}$`)
)

func (v *validator) drain(path string, d Drain) {
	v.duration(path+".timeout", d.Timeout, time.Millisecond)
	validateChoice(v, path+".on_timeout", d.OnTimeout)
	validateChoice(v, path+".jobs", d.Jobs)
	validateChoice(v, path+".empty_dir", d.EmptyDir)
	for i, glob := range d.ScratchVolumes {
		if !volumeGlobPattern.MatchString(glob) {
			v.fail(indexPath(path+".scratch_volumes", i),
				"%.60q cannot match a volume's name; give the name, not the mount path, with only * and ? as wildcards, as in cache-*", glob)
		}
	}
	validateChoice(v, path+".without_pdb", d.WithoutPDB)
	v.duration(path+".recovery_timeout", d.RecoveryTimeout, time.Millisecond)
	v.duration(path+".load_balancer_pause", d.LoadBalancerPause, 0)
	v.groupKinds(path+".daemon_kinds", d.DaemonKinds)
	v.groupKinds(path+".job_kinds", d.JobKinds)
}

func (v *validator) groupKinds(path string, kinds []GroupKind) {
	for i, gk := range kinds {
		at := indexPath(path, i)
		if !kindPattern.MatchString(gk.Kind) {
			v.fail(at+".kind", "%.60q is not a kind; spell it as the pods' ownerReferences do, as in DaemonSet", gk.Kind)
		}
		if gk.Group != "" && len(validation.IsDNS1123Subdomain(gk.Group)) > 0 {
			v.fail(at+".group", "%.60q is not an API group; leave out the version, as in apps.kruise.io", gk.Group)
		}
	}
}
