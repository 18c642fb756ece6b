// Package smp queries and updates nodes through subnet management packets.
//
// A [Client] takes any address. On a planarized pair or an XDR port, where
// LID-routed SMPs are not valid, it turns a LID or a GUID into a direct route by
// walking the switches' forwarding tables, and checks that the route ends at the
// port that was asked for. Routes are never cached: each call resolves once, and
// a loop should call [Client.Resolve] first. A write confirms its address again.
//
// [Update] reads an attribute, edits it and writes it back without disturbing
// the rest. [Client.Port] reads a port with its rates, which [Client.EnableRates]
// and [Client.UpdatePort] change. [Client.CheckPortUpdate] says beforehand whether
// a change would cut off the local host or take a LID that is in use, and
// [Client.Peer] reads the other end of a link.
//
// [Client.LFTs] and [Client.MFTs] read whole forwarding tables, and [ReadKeyFiles]
// gives access to a fabric with a different M_Key on each port.
package smp
