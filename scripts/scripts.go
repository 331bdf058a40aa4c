// Package scripts embeds the code that runs inside other programs: the Lua that
// Redis runs, one file per operation, and the hook that n8n loads.
package scripts

import _ "embed" // for go:embed

var (
	//go:embed lua/record.lua
	record string
	//go:embed lua/admit.lua
	admit string
	//go:embed lua/reserve.lua
	reserve string
	//go:embed lua/install.lua
	install string
	//go:embed lua/settle.lua
	settle string
	//go:embed lua/evict.lua
	evict string
	//go:embed lua/read.lua
	read string
)

// The quota scripts, ready to run. Each file opens with its keys, arguments and reply.
var (
	Admit   = record + admit
	Reserve = record + reserve
	Install = record + install
	Settle  = record + settle
	Evict   = record + evict
	Read    = record + read
)
