//go:build profile

package main

import (
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// A server that is built for the benchmarks writes a CPU profile to the file in CKED_PROFILE, from
// the last SIGUSR1 until SIGUSR2 ends it. It then writes a heap profile beside that.
func init() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for received := range signals {
			pprof.StopCPUProfile()
			if received == syscall.SIGUSR2 {
				writeHeapProfile()
				os.Exit(0)
			}
			file, err := os.Create(os.Getenv("CKED_PROFILE"))
			if err == nil {
				err = pprof.StartCPUProfile(file)
			}
			if err != nil {
				log.Fatal(err)
			}
		}
	}()
}

func writeHeapProfile() {
	file, err := os.Create(os.Getenv("CKED_PROFILE") + ".heap")
	if err == nil {
		err = pprof.WriteHeapProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
}
