package torture

import "slices"

// Shrink returns a history with as few of h's steps as it can find for which fails still holds.
// It drops ever shorter runs of steps, and asks at most budget times.
func Shrink(h History, budget int, fails func(History) bool) History {
	asked := map[string]bool{h.Script(): true} // other steps often make the same script
	for size := (len(h.Steps) + 1) / 2; size > 0; {
		before := len(h.Steps)
		// From the end, since the later steps need the earlier ones.
		for end := before; end > 0 && budget > 0; end -= size {
			smaller := History{h.Seed, h.Old, slices.Concat(h.Steps[:max(0, end-size)], h.Steps[end:])}
			script := smaller.Script()
			if _, known := asked[script]; !known {
				asked[script] = fails(smaller)
				budget--
			}
			if asked[script] {
				h = smaller
			}
		}
		if size > 1 || len(h.Steps) == before {
			size /= 2
		}
	}
	return h
}
