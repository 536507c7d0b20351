// Package dist tests cked as users install it, outside the checkout. Run `make test-dist`.
package dist
