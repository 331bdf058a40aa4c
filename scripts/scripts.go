// Package scripts embeds the code that runs inside other programs: the Lua that
// Redis runs, one file per operation, and the hook that n8n loads.
package scripts

import _ "embed" // for go:embed

var (
	//go:embed lua/generation.lua
	generation string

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

	//go:embed lua/budget.lua
	budget string
	//go:embed lua/begin.lua
	begin string
	//go:embed lua/take.lua
	take string
	//go:embed lua/learn.lua
	learn string
	//go:embed lua/usage.lua
	usage string
)

// The quota scripts, ready to run. Each file opens with its keys, arguments and reply.
var (
	Admit   = generation + record + admit
	Reserve = generation + record + reserve
	Install = generation + record + install
	Settle  = generation + record + settle
	Evict   = generation + record + evict
	Read    = generation + record + read
)

// The scripts of providers' budgets.
var (
	Begin = generation + budget + begin
	Take  = generation + budget + take
	Learn = generation + budget + learn
	Usage = generation + budget + usage
)
