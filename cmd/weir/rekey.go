package main

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/weir-limiter/weir/internal/catalog"
)

type rekeyCommand struct{}

func (rekeyCommand) Help() string {
	return "Start every replica with WEIR_ENCRYPTION_KEY=NEW,OLD first. Afterwards the old key can go.\n\n" + example("weir rekey")
}

func (rekeyCommand) Run(a *app) error {
	var locked []string
	err := ask(a, output{}, http.MethodPost, "/rekey", nil, func(done catalog.Rekeyed) {
		fmt.Fprintf(a.out, "Moved %s to the newest key; %d had it already.\n", plural(done.Moved, "secret"), done.Current)
		locked = done.Locked
	})
	if len(locked) > 0 {
		return fmt.Errorf("no key decrypts %s; keep the old keys until that is mended", strings.Join(locked, ", "))
	}
	return err
}
