package vote

import "testing"

func TestMajority(t *testing.T) {
	for values, want := range map[string]byte{"": 0, "a": 'a', "ab": 0, "abb": 'b', "aabc": 0, "abaca": 'a', "aabbc": 0} {
		if got := Majority([]byte(values)); got != want {
			t.Errorf("Majority(%q) = %q, want %q", values, got, want)
		}
	}
}
