package storage

import (
	"strings"

	"github.com/cked/cked/internal/model/state"
)

func (im *image) applyCauses(key string, value []byte) {
	node, ok := strings.CutPrefix(key, prefixCauses)
	if !ok {
		return
	}
	var causes state.Causes
	im.report(key, decodeValid(value, &causes, nil))
	if causes == nil {
		delete(im.Causes, node)
		return
	}
	if im.Causes == nil {
		im.Causes = map[string]state.Causes{}
	}
	im.Causes[node] = causes
}

func saveCauses(node string, causes state.Causes) (write, error) {
	if len(causes) == 0 {
		return remove(prefixCauses + node), nil
	}
	return put(prefixCauses+node, causes)
}
