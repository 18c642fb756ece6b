// Package mad sends and receives InfiniBand management datagrams.
//
// [Open] returns a [PortPair], the one object through which a program talks to
// a fabric. It picks the device for each class, keeps many requests in flight
// within safe windows, and repeats a read that is lost. Most programs hand it to
// a typed client, such as those of packages smp, sa and mad/perf:
//
//	pp, err := mad.Open(nil)
//	if err != nil {
//		return err
//	}
//	defer pp.Close()
//	info, err := smp.New(pp).PortInfo(ctx, mad.ToLID(12), 1)
//
// # Requests
//
// An [Addr] names the receiver, and an [Attribute] is the payload. This package
// has the attributes of subnet management and those that all classes share.
// [PortPair.Do] sends one request and waits. A [Batch] sends thousands from one
// goroutine. Every failure is an [*OpError], which matches its cause: a
// [Status], [ErrTimeout], [ErrBadRequest], the context's error or the operating
// system's. Throughout the module, an error that comes with a usable part of a
// result matches [ErrPartial].
//
// # Writes
//
// A write to an address with a GUID is first checked as by [PortPair.Confirm], and
// fails unsent with [ErrWrongPort] if another port would answer. It is sent once,
// and fails with [ErrOutcomeUnknown] if no reply comes.
//
// # Serving
//
// [PortPair.Listen] answers the requests of a class through a [Handler]. With
// [VendorClass] and an Attribute of its own, a program can define, serve and
// query a class that this module does not know.
package mad
