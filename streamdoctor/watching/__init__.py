"""`streamdoctor.watch`: logging a function's call, yields and end, without changing them."""
