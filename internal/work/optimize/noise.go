package optimize

import (
	"math"
	"slices"
)

// risk is the chance of keeping any change that does nothing, in a whole optimisation.
const risk = 0.05

// A Comparison is some samples against those of a rival.
type Comparison struct {
	// Value is the mean of the samples, and Spread their standard deviation.
	Value  float64 `json:"value"`
	Spread float64 `json:"spread"`
	// Rival is the mean of the others. Gain is how much better Value is, and Noise is what that has to exceed.
	Rival float64 `json:"rival"`
	Gain  float64 `json:"gain"`
	Noise float64 `json:"noise"`
}

// Compare holds two or more samples against as many of a rival. The noise is the margin of Welch's
// one-sided t-test, with the risk shared among so many trials, and at least the rival's own spread.
func (m Metric) Compare(samples, rivals []float64, trials int) (c Comparison) {
	var rivalSpread float64
	c.Value, c.Spread = meanAndSpread(samples)
	c.Rival, rivalSpread = meanAndSpread(rivals)
	c.Gain = m.gain(c.Rival, c.Value)
	own, other := c.Spread*c.Spread/float64(len(samples)), rivalSpread*rivalSpread/float64(len(rivals))
	if sum := own + other; sum > 0 {
		own, other = own/sum, other/sum
		freedom := 1 / (own*own/float64(len(samples)-1) + other*other/float64(len(rivals)-1))
		c.Noise = max(Student(risk/float64(trials), freedom)*math.Sqrt(sum), rivalSpread)
	}
	return c
}

// Verdict says whether the gain is more than the noise, and at least some percent of the rival.
func (c Comparison) Verdict(minGain float64) Verdict {
	// Sums of the same numbers in another order differ in their last digits.
	noise := max(c.Noise, 1e-12*math.Abs(c.Rival))
	switch {
	case c.Gain > noise && c.Gain >= minGain/100*math.Abs(c.Rival):
		return Kept
	case c.Gain < -noise:
		return Worse
	}
	return Noise
}

// hopeless reports that no sample so far beats any of the rival's, so that more would be wasted.
func (m Metric) hopeless(samples, rivals []float64) bool {
	return len(samples) == len(rivals) && len(samples) >= 2 && !slices.ContainsFunc(samples, func(sample float64) bool {
		return slices.ContainsFunc(rivals, func(rival float64) bool { return m.gain(rival, sample) > 0 })
	})
}

// meanAndSpread is exact where all values are the same.
func meanAndSpread(values []float64) (mean, spread float64) {
	var squares float64
	for i, v := range values {
		step := v - mean
		mean += step / float64(i+1)
		squares += step * (v - mean)
	}
	return mean, math.Sqrt(squares / float64(max(len(values)-1, 1)))
}

// Student returns the value that Student's t exceeds with some chance, for any degrees of freedom from 1.
func Student(chance, freedom float64) float64 {
	// With t = √freedom · cot a, the density of a is in proportion to sin(a)^(freedom-1).
	area := func(upTo float64) (sum float64) {
		const steps = 200
		for i := range steps {
			sum += math.Pow(math.Sin((float64(i)+0.5)*upTo/steps), freedom-1)
		}
		return sum * upTo / steps
	}
	low, high, wanted := 0.0, math.Pi/2, 2*chance*area(math.Pi/2)
	for range 32 {
		if middle := (low + high) / 2; area(middle) < wanted {
			low = middle
		} else {
			high = middle
		}
	}
	return math.Sqrt(freedom) / math.Tan(high)
}
