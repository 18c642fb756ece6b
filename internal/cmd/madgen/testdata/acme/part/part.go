// Package part has a layout that another package nests, and cannot look into.
package part

//mad:layout size=1
type Fan struct {
	speed uint8 `mad:"0,3"`
}

func NewFan(speed uint8) Fan { return Fan{speed} }
