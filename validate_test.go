package cked

import (
	"errors"
	"slices"
	"testing"
)

// The rules themselves are tested on files, in internal/clusterfile.
func TestValidateNamesEveryBadField(t *testing.T) {
	c := DefaultCluster()
	if err := c.Validate(); err != nil {
		t.Fatalf("the defaults are invalid: %v", err)
	}
	bad := Attributes{Labels: map[string]string{"disk": "very fast"}}
	c.Nodes = []Node{{Address: "2001:db8::1", Attributes: bad}, {Address: "2001:DB8:0::1", Attributes: bad}}
	c.Decommission.MaxConcurrent = Count(0)

	errs, _ := errors.AsType[FieldErrors](c.Validate())
	var got []string
	for _, e := range errs {
		got = append(got, e.Path)
	}
	want := []string{"nodes[1].address", "nodes[0].labels[disk]", "nodes[1].labels[disk]", "decommission.max_concurrent"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
