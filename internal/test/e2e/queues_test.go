package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked"
)

func TestThreeFullQueuesShareOneBudget(t *testing.T) {
	workers, planes := numbered("n", 9), numbered("cp", 3)
	w := newWorld(t, append(workers, planes...)...)
	names := map[string]string{}
	for _, name := range append(workers, planes...) {
		names[w.address(name)] = name
	}
	for _, name := range planes {
		patchNode(w, name, `{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":""}}}`)
	}
	w.protectedApp("web", 12, "2")
	reboot, repair := w.script(""), w.script("echo true")
	w.setCluster(fmt.Sprintf("decommission: {max_concurrent: 3, settle: 100ms}\nreboot: {reboot_command: [%s], max_concurrent_reboots: 3}\n", reboot) +
		repairs(repair, "{repair_command: ['true'], need_drain: true}") + "  max_concurrent_repairs: 3")
	stop := w.serve()
	w.ckecli("decommission", "disable")
	w.add(workers[:3]...)
	stop()
	w.ckecli("decommission", "enable")
	w.reboot("cp1", "cp2", "n4", "n5", "n6", "n7")
	for _, name := range []string{"cp3", "n6", "n7", "n8"} {
		w.ckecli("repair-queue", "add", "reset", "bmc", name)
	}

	w.serve()

	booted := 0
	awaitQueue(w, cked.Reboots, "is empty", func(items []item) bool {
		for _, address := range reboot.calls()[booted:] {
			w.must(w.Reboot(w.ctx, names[address]))
			booted++
		}
		return len(items) == 0
	})
	awaitItems(w, cked.Repairs, "succeeded", "succeeded", "succeeded", "succeeded")
	w.ckecli("decommission", "wait", "n1", "n2", "n3")
	equal(w, "reboots", booted, 6)
	most, mostPlanes := mostCordoned(w)
	equal(w, "most nodes cordoned at once", most, 3)
	equal(w, "most control-plane nodes cordoned at once", mostPlanes, 1)
}

// mostCordoned replays the audit log. It fails if a Node passes to one entry while another has it cordoned.
func mostCordoned(w *world) (most, mostPlanes int) {
	cordoned := map[string]bool{}
	for _, request := range w.requests() {
		if request.Resource != "nodes" || request.Code != http.StatusOK || request.Body == nil {
			continue
		}
		var patch struct {
			metav1.ObjectMeta `json:"metadata"`
			Spec              map[string]json.RawMessage
		}
		w.must(json.Unmarshal(request.Body, &patch))
		if owner := patch.Annotations["cked/decommission"]; owner != "" && cordoned[request.Name] {
			w.t.Errorf("%s was cordoned when entry %s took it", request.Name, owner)
		}
		if cordon, ok := patch.Spec["unschedulable"]; ok || request.Verb == "delete" {
			cordoned[request.Name] = string(cordon) == "true"
		}
		all, planes := 0, 0
		for name, is := range cordoned {
			if is {
				all, planes = all+1, planes+strings.Count(name, "cp")
			}
		}
		most, mostPlanes = max(most, all), max(mostPlanes, planes)
	}
	return most, mostPlanes
}
