package main

import (
	"context"
	"log"
	"os"
)

func Example() {
	folder, err := os.MkdirTemp("", "quickstart")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	if err := os.Chdir(folder); err != nil {
		panic(err)
	}
	for range 2 {
		if err := run(context.Background()); err != nil {
			panic(err)
		}
	}
	// Output:
	// welcome mail for new@example.com
	// new@example.com has already signed up
}
