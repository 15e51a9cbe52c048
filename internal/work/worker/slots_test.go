package worker

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"
)

// crowd has twenty turns of each tenant wait, and returns the places as they are given.
func crowd(ctx context.Context, s *slots, limits map[string]Limits) <-chan *waiter {
	given := make(chan *waiter, 20*len(limits))
	for tenant, l := range limits {
		s.setLimits(tenant, l)
		for range 20 {
			go func() {
				if w, err := s.take(ctx, tenant, "p"); err == nil {
					given <- w
				}
			}()
		}
	}
	synctest.Wait()
	return given
}

func TestPlacesAreSharedByWeightWithinEachCap(t *testing.T) {
	for name, c := range map[string]struct {
		overall int
		limits  map[string]Limits
		want    map[string]int
	}{
		"weights":                    {8, map[string]Limits{"a": {Weight: 3}, "b": {}}, map[string]int{"a": 6, "b": 2}},
		"a cap leaves places":        {8, map[string]Limits{"a": {Weight: 3, Most: 1}, "b": {}}, map[string]int{"a": 1, "b": 7}},
		"namesakes are not shared":   {8, map[string]Limits{"a": {ByProvider: map[string]int{"p": 2}}, "b": {ByProvider: map[string]int{"p": 2}}}, map[string]int{"a": 2, "b": 2}},
		"a lent provider is counted": {8, map[string]Limits{"a": lent(2), "b": lent(2)}, map[string]int{"a": 1, "b": 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, got := newSlots(), map[string]int{}
			given := crowd(t.Context(), s, c.limits)
			s.setLimits("", Limits{Overall: c.overall})
			for synctest.Wait(); len(given) > 0; {
				got[(<-given).tenant]++
			}
			if !maps.Equal(got, c.want) {
				t.Errorf("%s: got %v, want %v", name, got, c.want)
			}
		})
	}
}

func lent(most int) Limits { return Limits{ByProvider: map[string]int{"p": most}, Lent: []string{"p"}} }

func TestOnePlaceGoesRoundByWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, got := newSlots(), map[string]int{}
		given := crowd(t.Context(), s, map[string]Limits{"a": {Weight: 4}, "b": {}})
		s.setLimits("", Limits{Overall: 1})
		for range 20 {
			w := <-given
			got[w.tenant]++
			s.give(w)
		}
		if got["a"] != 16 || got["b"] != 4 {
			t.Errorf("got %v", got)
		}
	})
}
