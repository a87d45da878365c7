"""What wristsleep writes, and reads back."""
