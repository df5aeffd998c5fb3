// usage: writer PATH. Tries to make PATH. The import of os/user makes the program dynamic.
package main

import (
	"os"
	_ "os/user"
)

func main() {
	if os.WriteFile(os.Args[1], nil, 0o644) != nil {
		os.Exit(3)
	}
}
