//! Scripted engines, a mock model and temporary repositories, for tests.
