// inheritor PATH ARG...: a dynamic Go program that runs another with its own environment.
package main

import "C"

import (
	"os"
	"os/exec"
)

func main() {
	command := exec.Command(os.Args[1], os.Args[2:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if command.Run() != nil {
		os.Exit(99)
	}
}
