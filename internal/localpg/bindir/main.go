// Command bindir prints the directory of Postgres's programs, and fails if there is none.
// The Makefile asks it, so that it looks exactly where Weir does.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-limiter/weir/internal/localpg"
)

func main() {
	log.SetFlags(0)
	bin, err := localpg.Bin(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bin)
}
