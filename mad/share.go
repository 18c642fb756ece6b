package mad

// A sharedRead identifies a Get that several callers in a batch may want at once.
type sharedRead struct {
	to       Addr
	key      Key
	attr     AttrID
	modifier uint32
}

// share is [Batch.Go] for a Get without a payload, but joins the same Get if that is
// already on its way. Walks to many ports then load the first switch no more
// than one does, and since nothing is kept, nothing goes stale.
func (b *Batch) share(req Request, done func(error)) {
	attr := req.Attr
	id := sharedRead{req.To, req.Key, attr.Spec().ID, req.Modifier}
	if b.shared == nil {
		b.shared = make(map[sharedRead][]func([]byte, error))
	}
	b.shared[id] = append(b.shared[id], func(data []byte, err error) {
		if err == nil {
			attr.Decode(data)
		}
		done(err)
	})
	if len(b.shared[id]) > 1 {
		b.waiters++
		return
	}
	raw := &Raw{Attr: attr.Spec()}
	req.Attr = raw
	b.Go(req, func(err error) {
		waiting := b.shared[id]
		delete(b.shared, id)
		b.waiters -= len(waiting) - 1
		for _, answer := range waiting {
			answer(raw.Data, err)
		}
	})
}
