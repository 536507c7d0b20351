package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/model/inventory"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/sabakan"
)

// ErrGenerated refuses a cluster that the next reply of sabakan would overwrite.
var ErrGenerated = errors.New("sabakan writes the cluster; change it with `ckecli sabakan set-template`, or take over with `ckecli sabakan disable`")

// compressFactsAbove keeps what an inventory has said from crowding the cluster out of their request.
const compressFactsAbove = 64 << 10

var searches = []state.Inventory{state.Sabakan, state.AutoRepair}

func inventoryKey(source state.Inventory, part string) string {
	return string(source) + "/" + part
}

// searchKeys say whether sabakan is asked, where, and what.
func searchKeys(source state.Inventory) []string {
	return []string{keySabakanURL, inventoryKey(source, partDisabled), inventoryKey(source, partVariables)}
}

// generationKeys are the settings from which sabakan's cluster is generated.
func generationKeys() []string {
	return append(searchKeys(state.Sabakan), keyTemplate, keyTemplatePolicy)
}

// applyInventory takes in a key if it is in an inventory's folder.
func (im *image) applyInventory(key string, value []byte) {
	folder, part, _ := strings.Cut(key, "/")
	source := state.Inventory(folder)
	searched := slices.Contains(searches, source)
	var err error
	switch {
	case key == keySabakanURL:
		if im.Sabakan.URL = ""; value != nil {
			im.Sabakan.URL, err = sabakan.ParseURL(string(value))
		}
	case key == keyTemplate:
		im.template, im.templateChanged = value, true
	case key == keyTemplatePolicy:
		im.templatePolicy, im.templateChanged = value, true
	case key == keyMachines:
		im.Sabakan.Machines = nil
		err = decodeValid(value, &im.Sabakan.Machines, nil)
	case key == keyInstances:
		im.applyInstances(value)
	case part == partPoll && (searched || source == state.Provider):
		var poll state.Poll
		err = decodeValid(value, &poll, nil)
		poll.LastError = redactStored(poll.LastError)
		im.polls[source] = poll
	case part == partDisabled && searched:
		im.Sabakan.Search(source).Disabled, err = decodeFlag(value)
	case part == partVariables && searched:
		search := im.Sabakan.Search(source)
		if search.Variables = state.New().Sabakan.Search(source).Variables; value != nil {
			search.Variables, err = inventory.ParseVariables(value)
		}
	}
	im.report(key, err)
}

func (im *image) applyInstances(value []byte) {
	im.Instances = nil
	// Taking it for empty would strip every Node of what the provider has put there.
	im.halt(keyInstances, deleteIt, decodeValid(value, &im.Instances, nil))
	im.Provided = make(map[string]cked.Attributes, len(im.Instances))
	for id, instance := range im.Instances {
		im.Provided[id] = instance.Attributes()
	}
}

func (im *image) decodeTemplate() {
	im.templateChanged, im.Sabakan.Template = false, nil
	delete(im.problems, keyTemplate)
	if im.template == nil {
		return
	}
	var err error
	if im.Sabakan.Template, err = decodePair(im.template, im.templatePolicy, clusterfile.DecodeTemplate); err != nil {
		im.problems[keyTemplate] = state.Problem{Key: keyTemplate, Message: fmt.Sprintf("%.500s; store a valid one with `ckecli sabakan set-template`", err)}
	}
}

// addInventories works out which inventories are to be asked. One with an unreadable key is not.
func (im *image) addInventories(st *state.State) {
	s := &st.Sabakan
	for _, source := range searches {
		for _, key := range searchKeys(source) {
			s.Search(source).Revision = max(s.Search(source).Revision, im.seen[key])
		}
	}
	s.WritesCluster = im.seen[keySabakanURL] > 0 && im.template != nil && !s.Membership.Disabled
	st.Polls = map[state.Inventory]state.Poll{}
	for source, wanted := range map[state.Inventory]bool{
		state.Sabakan:    s.WritesCluster,
		state.AutoRepair: s.URL != "" && !s.Repairs.Disabled && st.Constraints.MaximumRepairQueueEntries > 0,
		state.Provider:   st.Cluster.Provider != nil,
	} {
		own := func(p state.Problem) bool { return strings.HasPrefix(p.Key, inventoryKey(source, "")) }
		if wanted && !slices.ContainsFunc(st.Problems, own) {
			st.Polls[source] = im.polls[source]
		}
	}
}

// SetSabakanURL stores a URL from sabakan.ParseURL.
func (s *Store) SetSabakanURL(ctx context.Context, by state.Author, basis *state.State, url cked.URL) error {
	if err := checkNoClusterFile(basis); err != nil && basis.Sabakan.Template != nil && !basis.Sabakan.Membership.Disabled {
		return err
	}
	return s.commitSetting(ctx, "", settingChange{Author: by, operation: "set-sabakan-url", info: url.String()}, putRaw(keySabakanURL, string(url)))
}

// SetTemplate stores the template from which sabakan's cluster is generated.
func (s *Store) SetTemplate(ctx context.Context, by state.Author, basis *state.State, template *cked.Cluster) error {
	if err := cmp.Or(checkNoClusterFile(basis), template.ValidateTemplate()); err != nil {
		return err
	}
	w, err := putCluster(keyTemplate, keyTemplatePolicy, template, compressAbove)
	if err != nil {
		return err
	}
	changes, err := clusterfile.Compare(cmp.Or(basis.Sabakan.Template, cked.DefaultCluster()), template)
	if err != nil {
		return err
	}
	// A template's nodes have no names to list.
	return s.commitSetting(ctx, "", settingChange{Author: by, operation: "set-sabakan-template", info: strings.Join(changes.Settings, "; ")}, w)
}

// SetSearchVariables stores the variables of state.Sabakan or state.AutoRepair.
func (s *Store) SetSearchVariables(ctx context.Context, by state.Author, source state.Inventory, v inventory.Variables) error {
	w, err := put(inventoryKey(source, partVariables), v)
	if err != nil {
		return err
	}
	return s.commitSetting(ctx, "", settingChange{Author: by, operation: "set-" + string(source) + "-variables", info: string(w.ops[0].ValueBytes())}, w)
}

// SetSearchDisabled disables or enables state.Sabakan or state.AutoRepair.
func (s *Store) SetSearchDisabled(ctx context.Context, by state.Author, basis *state.State, source state.Inventory, disabled bool) error {
	if err := checkNoClusterFile(basis); err != nil && source == state.Sabakan && !disabled {
		return err
	}
	return s.setDisabled(ctx, by, string(source), inventoryKey(source, partDisabled), disabled)
}

// Publish stores how a poll went and, in the same transaction, whatever it found that basis does
// not hold yet. If the settings of a generated cluster have changed, the error is cked.ErrChanged.
func (s *Store) Publish(ctx context.Context, leaderKey string, basis *state.State, f state.Finding) error {
	w, err := put(inventoryKey(f.Inventory, partPoll), f.Poll)
	add := func(more write, failure error) {
		w.size, w.ops, err = w.size+more.size, append(w.ops, more.ops...), errors.Join(err, failure)
	}
	var guards []clientv3.Cmp
	if f.Instances != nil && !state.SameJSON(f.Instances, basis.Instances) {
		add(putFacts(keyInstances, f.Instances))
	}
	if g := f.Generated; g != nil {
		guards = clusterUnchanged(basis)
		if !state.SameJSON(g.Machines, basis.Sabakan.Machines) {
			add(putFacts(keyMachines, g.Machines))
		}
		if !state.SameJSON(g.Cluster, basis.Cluster) {
			add(replaceCluster(basis, g.Cluster, maxRequest-w.size))
		}
	}
	if err != nil {
		return err
	}
	if w.size > maxRequest {
		return fmt.Errorf("the reply takes %d KiB even when compressed, and etcd takes %d; report fewer labels", w.size>>10, maxRequest>>10)
	}
	return s.commit(ctx, leaderKey, guards, []write{w})
}

func putFacts[T any](key string, facts T) (write, error) {
	data, err := json.Marshal(facts)
	if len(data) > compressFactsAbove {
		return putRaw(key, compress(data)), err
	}
	return putRaw(key, string(data)), err
}
