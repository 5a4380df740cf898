"""Where events are sent. The history is the outbox, so a receiver that is down holds nothing else up."""
