"""Tests of maps and regions across people."""
