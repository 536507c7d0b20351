package clusterfile

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked"
)

// spacedFolderPattern matches an absolute path whose only spaces are inside the names of folders.
var spacedFolderPattern = regexp.MustCompile(`^(/[^\s/=:]+( [^\s/=:.~$-][^\s/=:]*)*)+/[^\s/=:]+$`)

// commandLine reads a command, and refuses one that is written as for a shell. One that is stored
// already is let through, so that the other settings still hold.
func (w *walker) commandLine(n *yaml.Node, path string, c *cked.CommandLine) {
	w.list(n, path, reflect.ValueOf(c).Elem())
	if w.stored || len(*c) == 0 {
		return
	}
	program := (*c)[0]
	if !strings.ContainsFunc(strings.TrimSpace(program), unicode.IsSpace) || spacedFolderPattern.MatchString(program) {
		return
	}
	if _, err := exec.LookPath(program); err != nil {
		w.refuse(n, path, "the program and its arguments are one string, and no shell splits it; make each an item, as in [tool, -P, value], "+
			"or write [env, PROGRAM] if the program's own name has a space")
	}
}

var keyPattern = regexp.MustCompile(`^[^\s:=@?]*$`)

// Quotable reports whether an unknown key may be repeated in an error. One with no value, or that
// is no single word, may be a piece of a secret that YAML has split at a comma or a colon.
func Quotable(key, value *yaml.Node) bool {
	return keyPattern.MatchString(key.Value) && (!isNull(value) || value.Value != "")
}

// Masks returns what may be shown in place of each value of c that can hold a secret, by its path
// with dots before the keys of maps. A mask stands for the parts of its value too.
func Masks(c *cked.Cluster) map[string]string {
	masks := map[string]string{}
	mask(reflect.ValueOf(c), "", masks)
	return masks
}

func mask(v reflect.Value, path string, masks map[string]string) {
	switch value := v.Interface().(type) {
	case cked.URL, cked.WebhookURL, cked.CommandLine:
		masks[path] = fmt.Sprint(value)
		return
	case json.RawMessage:
		masks[path] = "a hidden value"
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			mask(v.Elem(), path, masks)
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			mask(v.FieldByIndex(f.index), fieldPath(path, f.name), masks)
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			mask(item, fieldPath(path, key.String()), masks)
		}
	case reflect.Slice:
		for i := range v.Len() {
			mask(v.Index(i), itemPath(path, i), masks)
		}
	default:
	}
}
