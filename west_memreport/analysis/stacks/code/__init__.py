"""Each function by itself: its instructions, its frame, its calls, its loads and its stores."""
