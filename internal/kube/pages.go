package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// pageTimeout is longer than the minute after which an API server gives up on a request.
const pageTimeout = 75 * time.Second

// eachItem reads a resource a page at a time, and returns the resourceVersion of what it has read.
func eachItem(ctx context.Context, list pager.ListPageFunc, see func(runtime.Object) error) (string, error) {
	var version string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		page, err := list(ctx, options)
		if list, ok := page.(metav1.ListInterface); ok && err == nil {
			version = list.GetResourceVersion()
		}
		return page, err
	})
	pages.PageBufferSize = 2
	if err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, see); err != nil {
		return "", err
	}
	return version, nil
}

// selecting adapts the List of a typed client, and gives it a field selector, which may be empty.
func selecting[L runtime.Object](list func(context.Context, metav1.ListOptions) (L, error), fields string) pager.ListPageFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		options.FieldSelector = fields
		return list(ctx, options)
	}
}

// allItems returns what the List of a typed client has for a field selector, from all of its pages.
func allItems[O any, L runtime.Object](ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error), fields string) (items []O, err error) {
	_, err = eachItem(ctx, selecting(list, fields), func(o runtime.Object) error {
		items = append(items, *any(o).(*O))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}
