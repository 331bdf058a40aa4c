package delivery

import (
	"math/rand/v2"
	"time"
)

// Backoff doubles from a second, and takes between half and all of that.
func Backoff(failures int, longest time.Duration) time.Duration {
	most := min(time.Second<<min(max(failures-1, 0), 20), longest)
	return most/2 + rand.N(most/2)
}
