package cked

import (
	"fmt"
	"strings"
	"testing"
)

func TestFindingARepairOperation(t *testing.T) {
	r := Repair{RepairProcedures: []RepairProcedure{
		{MachineTypes: []string{"ipmi", "idrac"}, RepairOperations: []RepairOperation{{Operation: "reset"}}},
		{MachineTypes: []string{"idrac"}, RepairOperations: []RepairOperation{{Operation: "reseat"}}},
	}}
	if got, err := r.Find(RepairOrder{MachineType: "idrac", Operation: "reseat"}); err != nil || got.Operation != "reseat" {
		t.Errorf("got %v, %v", got, err)
	}
	for _, c := range []struct {
		in    Repair
		order RepairOrder
		want  string
	}{
		{r, RepairOrder{MachineType: "ipmi", Operation: "reseat"}, `no repair operation "reseat"; there are: reset`},
		{r, RepairOrder{MachineType: "vm", Operation: "reset"}, `machine type "vm"; there are: ipmi, idrac`},
		{Repair{}, RepairOrder{MachineType: "vm"}, "has no repair.repair_procedures"},
	} {
		if _, err := c.in.Find(c.order); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v, want %s", c.order, err, c.want)
		}
	}
}
