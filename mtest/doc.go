// Package mtest tests the built cked and ckecli on separate hosts, with real kubelets and
// containers, while hosts die and networks split. Run it with `make mtest` or `make mtest-vm`.
package mtest
