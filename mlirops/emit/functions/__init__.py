"""Elementary functions as arithmetic on f32 or f64, with the same bits for scalars and vectors."""
