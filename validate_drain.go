package cked

import (
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

var kindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

func (v *validator) drain(path string, d Drain) {
	v.duration(path+".timeout", d.Timeout, time.Millisecond)
	validateChoice(v, path+".on_timeout", d.OnTimeout)
	validateChoice(v, path+".jobs", d.Jobs)
	validateChoice(v, path+".empty_dir", d.EmptyDir)
	for i, gk := range d.DaemonKinds {
		at := indexPath(path+".daemon_kinds", i)
		if !kindPattern.MatchString(gk.Kind) {
			v.fail(at+".kind", "%.60q is not a kind; spell it as the pods' ownerReferences do, as in DaemonSet", gk.Kind)
		}
		if gk.Group != "" && len(validation.IsDNS1123Subdomain(gk.Group)) > 0 {
			v.fail(at+".group", "%.60q is not an API group; leave out the version, as in apps.kruise.io", gk.Group)
		}
	}
}
