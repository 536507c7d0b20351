// Command print prints the version that it was linked with.
package main

import (
	"fmt"

	"github.com/cked/cked/internal/version"
)

func main() { fmt.Println(version.String()) }
